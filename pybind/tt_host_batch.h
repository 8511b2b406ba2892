/* The forward pass of many rows at once, on x86-64. */
#ifndef TT_HOST_BATCH_H
#define TT_HOST_BATCH_H

#include <stddef.h>
#include <stdint.h>

#define TT_BATCH_ROWS 16     /* taken at a time */
#define TT_BATCH_WIDEST 64   /* inputs or outputs */
#define TT_BATCH_VALUES 1024 /* inputs or outputs, of all the rows in a call */
#define TT_BATCH_FEWEST 256  /* rows that repay the cost of making a batch */

typedef struct tt_batch tt_batch;

typedef struct {
    /* From two tt_layer and their weights, as tt_host_get gives them. Null if memory runs out;
     * otherwise the caller frees it. */
    tt_batch *(*make)(const void *hidden, const void *output, const int32_t *weights);
    /* Q15 rows, one value a word. `rows` is a multiple of TT_BATCH_ROWS. */
    void (*forward)(const tt_batch *batch, const int32_t *x, size_t rows, int32_t *y);
} tt_batch_kernel;

extern const tt_batch_kernel tt_batch_avx2, tt_batch_avx512;

#endif
