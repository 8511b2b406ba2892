/* The members of a tt_host_kernel, on whichever lanes the including file has chosen. With more than
 * one, that file also supplies quantize_lanes. */
#ifndef TT_HOST_ROWS_H
#define TT_HOST_ROWS_H

#include <math.h>
#include <stdlib.h>

#include "tt_host_batch.h"
#include "tt_host_net.h"

#define USUAL_FOLLOW 0x2000   /* momentum 0.875 */
#define BATCH TT_BATCH_VALUES /* values converted at a time; enough for the widest row */

/* The net, with its lanes running over the hidden units in both layers. */
TT_INLINE tt_net net_of(const tt_host_net *host) {
    tt_net net = host->net;
    net.hidden.along = 0;
    net.output.along = 1;
    return net;
}

TT_INLINE int layer_words(tt_layer layer) {
    return tt_row(layer, layer.units + tt_unit_lanes(layer) - 1);
}

static size_t words(const tt_host_net *host) {
    const tt_net net = net_of(host);
    return (size_t)layer_words(net.hidden) + (size_t)layer_words(net.output);
}

static void save(const tt_host_net *host, int32_t *state) {
    const tt_net net = net_of(host);
    state = tt_layer_save(net.hidden, host->weights, state);
    tt_layer_save(net.output, host->weights + layer_words(net.hidden), state);
}

static void load(tt_host_net *host, const int32_t *state) {
    const tt_net net = net_of(host);
    state = tt_layer_load(net.hidden, host->weights, state);
    tt_layer_load(net.output, host->weights + layer_words(net.hidden), state);
}

/* Returns the place of the next layer's first weight. */
TT_INLINE size_t exchange_layer(tt_layer layer, int32_t *w, size_t at, const int32_t *given,
                                int32_t *got) {
    for (int unit = 0; unit < layer.units; unit++) {
        for (int input = 0; input < layer.inputs + layer.bias; input++, at++) {
            if (given) {
                tt_layer_set(layer, w, unit, input, given[at]);
            } else {
                got[at] = tt_layer_get(layer, w, unit, input);
            }
        }
    }
    return at;
}

/* Copy every weight, in the order of the state, from `given` if there is one and else to `got`. */
static void exchange(const tt_host_net *host, const int32_t *given, int32_t *got) {
    const tt_net net = net_of(host);
    const size_t at = exchange_layer(net.hidden, host->weights, 0, given, got);
    exchange_layer(net.output, host->weights + layer_words(net.hidden), at, given, got);
}

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

/* Returns tt_host_finding flags. */
TT_INLINE int quantize(const void *values, int single, size_t count, tt_value *q15) {
    int findings = 0;
    for (size_t i = 0; i < count; i++) {
#if TT_LANES > 1
        const size_t size = single ? sizeof(float) : sizeof(double);
        while (i + TT_LANES <= count &&
               quantize_lanes((const char *)values + i * size, single, &q15[i])) {
            i += TT_LANES;
        }
        if (i == count) {
            break;
        }
#endif
        double value = single ? ((const float *)values)[i] : ((const double *)values)[i];
        if (!(fabs(value) <= 1)) {
            findings |= isfinite(value) ? TT_SATURATED : TT_NOT_FINITE;
            value = value < 0 ? -1 : 1;
        }
        q15[i] = tt_sat16((int32_t)lrint(value * 32768));
    }
    return findings;
}

/* Convert at most BATCH values of a caller's array to Q15. */
static int take(const void *array, int single, size_t first, size_t count, tt_value *q15) {
    return single ? quantize((const float *)array + first, 1, count, q15)
                  : quantize((const double *)array + first, 0, count, q15);
}

static int inspect(const void *array, int single, size_t count) {
    tt_value q15[BATCH];
    int findings = 0;
    for (size_t first = 0; first < count; first += BATCH) {
        findings |= take(array, single, first, smaller(BATCH, count - first), q15);
    }
    return findings;
}

static void give(tt_net net, const tt_value *q15, size_t count, double *y) {
    for (size_t i = 0; i < count; i++) {
        y[i] = tt_net_output(net, (int16_t)q15[i]) / 32768.0;
    }
}

static size_t batch_rows(tt_net net) {
    return BATCH /
           (size_t)(net.hidden.inputs > net.output.units ? net.hidden.inputs : net.output.units);
}

#define BATCH_KERNEL(host) ((host)->vector > 1 ? &tt_batch_avx512 : &tt_batch_avx2)

/* The net made ready for its BATCH_KERNEL, if that can run it and would be faster. */
static tt_batch *new_batch(const tt_host_net *host, size_t rows) {
    tt_batch *batch = NULL;
#if TT_LANES == 8
    const tt_net net = host->net;
    if (rows >= TT_BATCH_FEWEST && batch_rows(net) >= TT_BATCH_ROWS) {
        int32_t *weights = malloc(words(host) * sizeof *weights);
        if (weights) {
            exchange(host, NULL, weights);
            batch = BATCH_KERNEL(host)->make(&net.hidden, &net.output, weights);
        }
        free(weights);
    }
#endif
    (void)host, (void)rows;
    return batch;
}

static int predict(const tt_host_net *host, const void *x, int single, size_t rows, double *y) {
    const tt_net net = net_of(host);
    const size_t inputs = (size_t)net.hidden.inputs, outputs = (size_t)net.output.units;
    const int32_t *w1 = host->weights, *w2 = w1 + layer_words(net.hidden);
    tt_batch *batch = new_batch(host, rows);
    const size_t most = batch ? batch_rows(net) / TT_BATCH_ROWS * TT_BATCH_ROWS : batch_rows(net);
    tt_value in[BATCH], h[BATCH], out[BATCH];
    int findings = 0;
    for (size_t first = 0; first < rows; first += most) {
        const size_t count = smaller(most, rows - first);
        size_t row = 0;
        findings |= take(x, single, first * inputs, count * inputs, in);
#if TT_LANES == 8
        if (batch) {
            row = count / TT_BATCH_ROWS * TT_BATCH_ROWS;
            BATCH_KERNEL(host)->forward(batch, in, row, out);
        }
#endif
        for (; row < count; row++) {
            tt_net_forward(net, w1, w2, &in[row * inputs], h, &out[row * outputs]);
        }
        give(net, out, count * outputs, &y[first * outputs]);
    }
    free(batch);
    return findings;
}

TT_INLINE void learn_rows(tt_net net, int32_t *w1, const tt_value *x, const tt_value *target,
                          size_t rows, tt_value *y) {
    int32_t *w2 = w1 + layer_words(net.hidden);
    int32_t back[TT_HOST_MAX_UNITS];
    tt_value h[BATCH];
    for (size_t row = 0; row < rows; row++) {
        tt_net_forward(net, w1, w2, x, h, y);
        tt_net_learn(net, w1, w2, x, h, y, target, back);
        x += net.hidden.inputs;
        y += net.output.units;
        target += net.output.units;
    }
}

/* `layer`, if it is a default one with this activation, as a value whose constants fold. */
TT_INLINE tt_layer usual(tt_layer layer, int activation) {
    const tt_layer folded = {layer.inputs, layer.units, USUAL_FOLLOW, 3,
                             activation,   1,           layer.along};
    return folded;
}

TT_INLINE int is_usual(tt_layer layer, int activation) {
    return layer.follow == USUAL_FOLLOW && layer.limit_bits == 3 &&
           layer.activation == activation && layer.bias;
}

/* Each step waits on the one before. Folding in the default arguments shortens that wait. */
static void learn_batch(const tt_host_net *host, const tt_value *x, const tt_value *target,
                        size_t rows, tt_value *y) {
    tt_net net = net_of(host);
    if (!is_usual(net.hidden, TT_TANH) || !is_usual(net.output, TT_LINEAR)) {
        learn_rows(net, host->weights, x, target, rows, y);
        return;
    }
    net.hidden = usual(net.hidden, TT_TANH);
    net.output = usual(net.output, TT_LINEAR);
    net.amplitude = TT_UNIT_AMPLITUDE;
    if (net.output.units == 1 && net.hidden.units == 8) { /* h then stays in registers */
        net.output.units = 1;
        net.hidden.units = net.output.inputs = 8;
        learn_rows(net, host->weights, x, target, rows, y);
    } else if (net.output.units == 1) {
        net.output.units = 1;
        learn_rows(net, host->weights, x, target, rows, y);
    } else {
        learn_rows(net, host->weights, x, target, rows, y);
    }
}

static int learn(tt_host_net *host, const void *x, const void *target, int single, size_t rows,
                 double *y) {
    const tt_net net = net_of(host);
    const size_t inputs = (size_t)net.hidden.inputs, outputs = (size_t)net.output.units;
    tt_value in[BATCH], out[BATCH], wanted[BATCH];
    const int findings =
        inspect(x, single, rows * inputs) | inspect(target, single, rows * outputs);
    if (findings & TT_NOT_FINITE) {
        return findings;
    }
    for (size_t first = 0; first < rows; first += batch_rows(net)) {
        const size_t count = smaller(batch_rows(net), rows - first);
        take(x, single, first * inputs, count * inputs, in);
        take(target, single, first * outputs, count * outputs, wanted);
        learn_batch(host, in, wanted, count, out);
        give(net, out, count * outputs, &y[first * outputs]);
    }
    return findings;
}

#endif
