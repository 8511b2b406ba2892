/* What both proofs share.
 *
 * Eva works on intervals, so it cannot see that a filter's state stays between where it was and its
 * input. The two contracts here say so. Both functions add to the state a part, below 1, of the gap
 * to the input, rounded to a whole number no further than the gap; test_lemmas.py checks that on
 * the real code. Eva checks each `requires` at every call. */
#include <__fc_builtin.h>

#include "tt_gain.h"
#include "tt_tanh.h"

/*@ requires -1073741824 <= from < 1073741824 && -1073741824 <= to < 1073741824;
    assigns \result \from from, to, part;
    ensures \min(from, to) <= \result <= \max(from, to); */
static inline int32_t tt_approach(int32_t from, int32_t to, uint16_t part);

/*@ requires \valid(state) && -2147483647 <= input - *state <= 2147483647;
    requires -127 <= part.shift <= 0;
    assigns *state, \result \from *state, input, part;
    ensures \min(\old(*state), input) <= *state <= \max(\old(*state), input);
    ensures \min(input - \old(*state), 0) <= \result <= \max(input - \old(*state), 0); */
static inline int32_t tt_smooth(int32_t *state, int32_t input, tt_gain part);

/* tanh.c proves these two, a piece at a time. */
/*@ assigns \result \from z;
    ensures -32767 <= \result <= 32767; */
static inline int16_t tt_tanh(int32_t z);

/*@ requires y >= -32767;
    assigns \result \from y;
    ensures 0 <= \result <= 32767; */
static inline int16_t tt_tanh_slope(int16_t y);

/* An invariant is written once. Before the step it gives each field any value in its range, and
 * after the step it checks that the field is still there. */
static int checking;

/*@ requires never: \false;
    assigns \nothing; */
void broken(void);

#define ANY(field, low, high) ((field) = Frama_C_long_long_interval((low), (high)))
#define HOLDS(field, low, high)                                                                    \
    ((long long)(field) < (low) || (long long)(field) > (high) ? broken() : (void)0)
#define RANGE(field, low, high) (checking ? HOLDS(field, low, high) : (void)ANY(field, low, high))
#define SIZE(field, limit) RANGE(field, -(long long)(limit), limit)
#define EACH(i, count) for (int i = 0; i < (count); i++)

static void weights(int32_t *words, int count) {
    EACH(i, count) {
        RANGE(words[i], -(1LL << 30), (1LL << 30) - 1);
    }
}
