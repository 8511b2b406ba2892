/* The portable build of the layers, and the choice between it and the one on vectors. */
#include "tt_host_rows.h"

static const tt_host_kernel portable = {words, exchange, save, load, predict, learn};

#if defined(__GNUC__) && (defined(__x86_64__) || defined(__aarch64__))
#define KERNEL(host) ((host)->vector ? &tt_host_vector : &portable)
#else
#define KERNEL(host) (&portable)
#endif

int tt_host_has_vectors(void) {
#if defined(__GNUC__) && defined(__x86_64__)
    return !__builtin_cpu_supports("avx2") ? 0 : __builtin_cpu_supports("avx512bw") ? 2 : 1;
#elif defined(__GNUC__) && defined(__aarch64__)
    return 1;
#else
    return 0;
#endif
}

size_t tt_host_words(const tt_host_net *host) {
    return KERNEL(host)->words(host);
}

void tt_host_get(const tt_host_net *host, int32_t *weights) {
    KERNEL(host)->exchange(host, NULL, weights);
}

void tt_host_set(tt_host_net *host, const int32_t *weights) {
    KERNEL(host)->exchange(host, weights, NULL);
}

void tt_host_save(const tt_host_net *host, int32_t *state) {
    KERNEL(host)->save(host, state);
}

void tt_host_load(tt_host_net *host, const int32_t *state) {
    KERNEL(host)->load(host, state);
}

int tt_host_predict(const tt_host_net *host, const void *x, int single, size_t rows, double *y) {
    return KERNEL(host)->predict(host, x, single, rows, y);
}

int tt_host_learn(tt_host_net *host, const void *x, const void *target, int single, size_t rows,
                  double *y) {
    return KERNEL(host)->learn(host, x, target, single, rows, y);
}
