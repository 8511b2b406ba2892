/* The same net in emlearn, which has the forward pass only. peer.h gives sizes and weights. */
#include "peer.h"

#include <eml_net.h>

static const float w1[] = WEIGHTS_BY_INPUT1, b1[] = BIASES1;
static const float w2[] = WEIGHTS_BY_INPUT2, b2[] = BIASES2;
static const EmlNetLayer layers[] = {{HIDDEN, INPUTS, w1, b1, EmlNetActivationTanh},
                                     {OUTPUTS, HIDDEN, w2, b2, EmlNetActivationIdentity}};
static float first[HIDDEN], second[HIDDEN];
static EmlNet net = {2, layers, first, second, HIDDEN};

void model_init(void) {}

void model_predict(const float *x, float *y) {
    eml_net_regress(&net, x, INPUTS, y, OUTPUTS);
}
