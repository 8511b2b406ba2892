/* What intervals alone cannot see: that a filter's state stays between where it was and its input.
 * Frama-C's WP proves these contracts of the real functions. Eva then checks each `requires` at
 * every call, and uses each `ensures`. */
#include "tt_gain.h"

/*@ requires -2147483647 <= a;
    assigns \result \from a, part;
    ensures \min(a, 0) <= \result <= \max(a, 0); */
static inline int32_t tt_portion(int32_t a, uint16_t part);

/*@ requires -1073741824 <= from < 1073741824 && -1073741824 <= to < 1073741824;
    assigns \result \from from, to, part;
    ensures \min(from, to) <= \result <= \max(from, to); */
static inline int32_t tt_approach(int32_t from, int32_t to, uint16_t part);
