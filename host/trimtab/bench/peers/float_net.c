/* The baseline: the same net in float, written for speed. Sizes are constants, loops are unrolled,
 * and tanh is a table. peer.h gives the sizes, the rates, the table and the first weights. */
#include "peer.h"

#ifdef __AVR__
#include <avr/pgmspace.h>
#define READ(address) pgm_read_float(address)
#define UNROLL
#else
#define PROGMEM
#define READ(address) (*(address))
#define UNROLL _Pragma("GCC unroll 32")
#endif

static const float table[TABLE_STEPS + 1] PROGMEM = TANH_TABLE;
static float w1[HIDDEN][INPUTS + 1] = W1, w2[OUTPUTS][HIDDEN + 1] = W2;
static float change1[HIDDEN][INPUTS + 1], change2[OUTPUTS][HIDDEN + 1];

static inline float table_tanh(float z) {
    const float place = __builtin_fabsf(z) * (TABLE_STEPS / TABLE_END);
    float y = 1;
    if (place < TABLE_STEPS) {
        const int i = (int)place;
        y = READ(&table[i]) + (READ(&table[i + 1]) - READ(&table[i])) * (place - (float)i);
    }
    return z < 0 ? -y : y;
}

static inline float weighted_sum(const float *restrict w, const float *restrict x, int count) {
    float sum = w[count];
    UNROLL
    for (int i = 0; i < count; i++) {
        sum += w[i] * x[i];
    }
    return sum;
}

static inline void update(float *restrict w, float *restrict change, float step,
                          const float *restrict x, int count) {
    UNROLL
    for (int i = 0; i < count; i++) {
        change[i] = MOMENTUM * change[i] + step * x[i];
        w[i] += change[i];
    }
    change[count] = MOMENTUM * change[count] + step;
    w[count] += change[count];
}

static inline void forward(const float *restrict x, float *restrict h, float *restrict y) {
    for (int j = 0; j < HIDDEN; j++) {
        h[j] = table_tanh(weighted_sum(w1[j], x, INPUTS));
    }
    for (int k = 0; k < OUTPUTS; k++) {
        y[k] = weighted_sum(w2[k], h, HIDDEN);
    }
}

void model_init(void) {}

void model_predict(const float *restrict x, float *restrict y) {
    float h[HIDDEN];
    forward(x, h, y);
}

void model_learn(const float *restrict x, const float *restrict target, float *restrict y) {
    float h[HIDDEN], step[OUTPUTS];
    forward(x, h, y);
    for (int k = 0; k < OUTPUTS; k++) {
        step[k] = RATE * (target[k] - y[k]);
    }
    for (int j = 0; j < HIDDEN; j++) {
        float back = step[0] * w2[0][j];
        UNROLL
        for (int k = 1; k < OUTPUTS; k++) {
            back += step[k] * w2[k][j];
        }
        update(w1[j], change1[j], back * (1 - h[j] * h[j]), x, INPUTS);
    }
    for (int k = 0; k < OUTPUTS; k++) {
        update(w2[k], change2[k], step[k], h, HIDDEN);
    }
}
