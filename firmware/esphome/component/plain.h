/* The controller with a number for its setpoint and a switch, as a fan or a pump wants. */
#pragma once

#include "esphome/core/defines.h"
#if defined(USE_NUMBER) && defined(USE_SWITCH)
#include "controller.h"
#include "esphome/components/number/number.h"
#include "esphome/components/switch/switch.h"

namespace esphome::trimtab_component {

class Plain : public Controller {
  public:
    void set_controls(number::Number *setpoint, switch_::Switch *enabled, float first) {
        number_ = setpoint;
        switch_ = enabled;
        setpoint_ = first;
    }
    void set_setpoint(float value) {
        ask(enabled_, value);
        kept_setpoint_.save(&value);
        number_->publish_state(value);
    }
    void set_enabled(bool on) override {
        ask(on, setpoint_);
        switch_->publish_state(on);
    }

  protected:
    void restore() override {
        kept_setpoint_ = number_->make_entity_preference<float>();
        kept_setpoint_.load(&setpoint_);
        number_->publish_state(setpoint_);
        set_enabled(switch_->get_initial_state_with_restore_mode().value_or(false));
    }

    number::Number *number_;
    switch_::Switch *switch_;
    ESPPreferenceObject kept_setpoint_;
};

class Setpoint : public number::Number, public Parented<Plain> {
    void control(float value) override {
        parent_->set_setpoint(value);
    }
};

class Enabled : public switch_::Switch, public Parented<Plain> {
    void write_state(bool on) override {
        parent_->set_enabled(on);
    }
};

} // namespace esphome::trimtab_component
#endif
