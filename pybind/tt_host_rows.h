/* The members of a tt_host_kernel, on whichever lanes the including file has chosen. That file also
 * supplies `quantize(values, count, q15)`, which returns tt_host_finding flags. */
#ifndef TT_HOST_ROWS_H
#define TT_HOST_ROWS_H

#include "tt_host_net.h"

#define BATCH 1024 /* values converted at a time; enough for the widest row */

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

/* Copy every weight, in the order of the state, from `given` if there is one and else to `got`. */
static void exchange(tt_host_net *host, const int32_t *given, int32_t *got) {
    const tt_net net = net_of(host);
    int32_t *w = host->weights;
    for (int output = 0; output < 2; output++) {
        const tt_layer layer = output ? net.output : net.hidden;
        for (int unit = 0; unit < layer.units; unit++) {
            for (int input = 0; input < layer.inputs + layer.bias; input++) {
                if (given) {
                    tt_layer_set(layer, w, unit, input, *given++);
                } else {
                    *got++ = tt_layer_get(layer, w, unit, input);
                }
            }
        }
        w += layer_words(layer);
    }
}

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

/* Convert at most BATCH values of a caller's array to Q15. */
static int take(const void *array, int single, size_t first, size_t count, tt_value *q15) {
    double widened[BATCH];
    if (!single) {
        return quantize((const double *)array + first, count, q15);
    }
    for (size_t i = 0; i < count; i++) {
        widened[i] = ((const float *)array)[first + i];
    }
    return quantize(widened, count, q15);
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

static int predict(const tt_host_net *host, const void *x, int single, size_t rows, double *y) {
    const tt_net net = net_of(host);
    const size_t inputs = (size_t)net.hidden.inputs, outputs = (size_t)net.output.units;
    const int32_t *w1 = host->weights, *w2 = w1 + layer_words(net.hidden);
    tt_value in[BATCH], h[BATCH], out[BATCH];
    int findings = 0;
    for (size_t first = 0; first < rows; first += batch_rows(net)) {
        const size_t count = smaller(batch_rows(net), rows - first);
        findings |= take(x, single, first * inputs, count * inputs, in);
        for (size_t row = 0; row < count; row++) {
            tt_net_forward(net, w1, w2, &in[row * inputs], h, &out[row * outputs]);
        }
        give(net, out, count * outputs, &y[first * outputs]);
    }
    return findings;
}

static int learn(tt_host_net *host, const void *x, const void *target, int single, size_t rows,
                 double *y) {
    const tt_net net = net_of(host);
    const size_t inputs = (size_t)net.hidden.inputs, outputs = (size_t)net.output.units;
    int32_t *w1 = host->weights, *w2 = w1 + layer_words(net.hidden);
    tt_value in[BATCH], h[BATCH], out[BATCH], wanted[BATCH];
    int32_t back[TT_HOST_MAX_UNITS];
    const int findings =
        inspect(x, single, rows * inputs) | inspect(target, single, rows * outputs);
    if (findings & TT_NOT_FINITE) {
        return findings;
    }
    for (size_t first = 0; first < rows; first += batch_rows(net)) {
        const size_t count = smaller(batch_rows(net), rows - first);
        take(x, single, first * inputs, count * inputs, in);
        take(target, single, first * outputs, count * outputs, wanted);
        for (size_t row = 0; row < count; row++) {
            tt_net_forward(net, w1, w2, &in[row * inputs], h, &out[row * outputs]);
            tt_net_learn(net, w1, w2, &in[row * inputs], h, &out[row * outputs],
                         &wanted[row * outputs], back);
        }
        give(net, out, count * outputs, &y[first * outputs]);
    }
    return findings;
}

#endif
