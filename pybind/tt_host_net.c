/* The portable build of the layers, and the choice between it and the AVX2 one. */
#include <math.h>

#include "tt_host_net.h"

TT_INLINE int quantize(const void *values, int single, size_t count, tt_value *q15) {
    int findings = 0;
    for (size_t i = 0; i < count; i++) {
        double value = single ? ((const float *)values)[i] : ((const double *)values)[i];
        if (!(fabs(value) <= 1)) {
            findings |= isfinite(value) ? TT_SATURATED : TT_NOT_FINITE;
            value = value < 0 ? -1 : 1;
        }
        q15[i] = tt_sat16((int32_t)lrint(value * 32768));
    }
    return findings;
}

#include "tt_host_rows.h"

static const tt_host_kernel portable = {words, exchange, save, load, predict, learn};

#if defined(__x86_64__) && defined(__GNUC__)
#define KERNEL(host) ((host)->vector ? &tt_host_avx2 : &portable)
#define HAS_VECTORS (__builtin_cpu_supports("avx2") != 0)
#else
#define KERNEL(host) (&portable)
#define HAS_VECTORS 0
#endif

int tt_host_has_vectors(void) {
    return HAS_VECTORS;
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
