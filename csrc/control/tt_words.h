/* What is learned, as one row of words: the net's weights, and then the model. After those come
 * the words that tell a host what they mean. A board's store and an export both save this row. */
#ifndef TT_WORDS_H
#define TT_WORDS_H

#include "tt_control.h"

TT_INLINE uint16_t tt_words_learned(const tt_control *control) {
    return (uint16_t)(tt_control_weight_count(control) + tt_control_model_count(control));
}

/* Zero past the end. */
TT_INLINE int32_t tt_words_get(const tt_control *control, uint16_t index) {
    const uint16_t weights = tt_control_weight_count(control);
    if (index < weights) {
        return tt_control_weight(control, index);
    }
    if (index < tt_words_learned(control)) {
        return tt_control_model(control, (uint8_t)(index - weights));
    }
    return index < tt_control_config(control)->origin.words ? tt_control_first_word(control, index)
                                                            : 0;
}

TT_INLINE void tt_words_set(tt_control *control, uint16_t index, int32_t word) {
    const uint16_t weights = tt_control_weight_count(control);
    if (index < weights) {
        tt_control_set_weight(control, index, word);
    } else {
        tt_control_set_model(control, (uint8_t)(index - weights), word);
    }
}

#endif
