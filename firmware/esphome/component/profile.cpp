/* The part of the controller that only a loop with a profile has. */
#include "controller.h"

#ifdef TRIMTAB_PROFILE_TICKS
#include <cmath>

namespace esphome::trimtab_component {

static const char *const STATES[] = {"idle", "running", "paused", "holding", "done", "stopped"};

bool Controller::leading() const {
    return tt_profile_leads(::trimtab_profile_state(&core_));
}

void Controller::profile(uint8_t action) {
    if (action == TT_PROFILE_ABORT) {
        set_enabled(false);
    } else if (!latched_ && ::trimtab_profile(&core_, action) && action == TT_PROFILE_START) {
        keep_following(true);
        global_preferences->sync();
        set_enabled(true);
    }
    report();
}

void Controller::keep_following(bool following) {
    kept_following_.save(&following);
}

void Controller::report_progress(bool due) {
    const char *state = STATES[::trimtab_profile_state(&core_)];
    const bool news = stage_->state != state;
    const auto tell = [=](sensor::Sensor *sensor, float value) {
        const float last = sensor ? sensor->get_raw_state() : value;
        if ((news || due) && last != value && !(std::isnan(last) && std::isnan(value))) {
            sensor->publish_state(value);
        }
    };
    tell(done_, std::floor(1000.0 * ::trimtab_profile_tick(&core_) / TRIMTAB_PROFILE_TICKS) / 10);
    tell(level_, leading() ? ::trimtab_profile_setpoint(&core_) : NAN);
    if (news) {
        stage_->publish_state(state);
    }
}

} // namespace esphome::trimtab_component
#endif
