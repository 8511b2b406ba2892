/* tanh and its slope keep their contracts for every input. Intervals show that only a piece at a
 * time. */
#include "common.h"

int main(void) {
    const int32_t end = TT_TANH_END + 1;
    /*@ loop unroll 2 * 512; */
    for (int32_t from = -end; from < end; from += 4096) {
        tt_tanh((int32_t)Frama_C_long_long_interval(from, from + 4095));
    }
    tt_tanh((int32_t)Frama_C_long_long_interval(INT32_MIN, -end));
    tt_tanh((int32_t)Frama_C_long_long_interval(end, INT32_MAX));
    tt_tanh_slope((int16_t)Frama_C_interval(-INT16_MAX, 0));
    tt_tanh_slope((int16_t)Frama_C_interval(0, INT16_MAX));
    return 0;
}
