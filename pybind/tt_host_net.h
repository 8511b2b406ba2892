/* Nets on the host: any shape at run time, many rows a call, floats in and out. */
#ifndef TT_HOST_NET_H
#define TT_HOST_NET_H

#include <stddef.h>

#include "tt_net.h"

/* cffi: begin */
#define TT_HOST_MAX_UNITS 1000 /* inputs, hidden units or outputs */

enum tt_host_finding { TT_SATURATED = 1, TT_NOT_FINITE = 2 };

typedef struct {
    tt_net net;
    int vector;       /* at most tt_host_has_vectors; 0 has a layout of its own */
    int32_t *weights; /* tt_host_words zeros at first; fastest on a 64-byte boundary */
} tt_host_net;

/* 0 for none, 1 for AVX2 or NEON, and 2 for AVX-512 as well. */
int tt_host_has_vectors(void);
size_t tt_host_words(const tt_host_net *host);

/* Every weight, a unit at a time with its bias last.  */
void tt_host_get(const tt_host_net *host, int32_t *weights);
void tt_host_set(tt_host_net *host, const int32_t *weights);

/* `state` is as tt_layer_save gives it. */
void tt_host_save(const tt_host_net *host, int32_t *state);
void tt_host_load(tt_host_net *host, const int32_t *state);

/* Rows are doubles, or floats if `single`. These return the tt_host_finding flags of their input;
 * tt_host_learn changes nothing if any is TT_NOT_FINITE. */
int tt_host_predict(const tt_host_net *host, const void *x, int single, size_t rows, double *y);
int tt_host_learn(tt_host_net *host, const void *x, const void *target, int single, size_t rows,
                  double *y);
/* cffi: end */

/* One build of the layers. */
typedef struct {
    size_t (*words)(const tt_host_net *);
    void (*exchange)(const tt_host_net *, const int32_t *, int32_t *);
    void (*save)(const tt_host_net *, int32_t *);
    void (*load)(tt_host_net *, const int32_t *);
    int (*predict)(const tt_host_net *, const void *, int, size_t, double *);
    int (*learn)(tt_host_net *, const void *, const void *, int, size_t, double *);
} tt_host_kernel;

extern const tt_host_kernel tt_host_vector;

#endif
