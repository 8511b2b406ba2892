/* The controller as a climate. A climate speaks in °C, whatever the loop's own unit. */
#pragma once

#include "esphome/core/defines.h"
#ifdef USE_CLIMATE
#include "controller.h"
#include "esphome/components/climate/climate.h"

namespace esphome::trimtab_component {

class Thermostat : public climate::Climate, public Controller {
  public:
    void set_job(climate::ClimateMode working, bool heats, float first_target) {
        working_ = working;
        heats_ = heats;
        target_temperature = first_target;
    }
    void set_fahrenheit(bool fahrenheit) {
        fahrenheit_ = fahrenheit;
        pass_on();
    }

  protected:
    climate::ClimateTraits traits() override {
        climate::ClimateTraits traits;
        traits.add_feature_flags(climate::CLIMATE_SUPPORTS_CURRENT_TEMPERATURE |
                                 climate::CLIMATE_SUPPORTS_ACTION);
        traits.set_supported_modes({climate::CLIMATE_MODE_OFF, working_});
        return traits;
    }

    void restore() override {
        if (auto kept = restore_state_()) {
            kept->to_call(this).perform();
        }
        pass_on();
    }

    void control(const climate::ClimateCall &call) override {
        mode = call.get_mode().value_or(mode);
        target_temperature = call.get_target_temperature().value_or(target_temperature);
        pass_on();
        action = doing();
        publish_state();
    }

    void set_enabled(bool on) override {
        make_call().set_mode(on ? working_ : climate::CLIMATE_MODE_OFF).perform();
    }

    void show() override {
        const float now = fahrenheit_ ? fahrenheit_to_celsius(reading_) : reading_;
        const bool same = fresh() ? now == current_temperature : std::isnan(current_temperature);
        if (!same || action != doing()) {
            current_temperature = now;
            action = doing();
            publish_state();
        }
    }

    void pass_on() {
        ask(mode != climate::CLIMATE_MODE_OFF,
            fahrenheit_ ? celsius_to_fahrenheit(target_temperature) : target_temperature);
    }

    climate::ClimateAction doing() const {
        if (command_ == zero_) {
            return enabled_ ? climate::CLIMATE_ACTION_IDLE : climate::CLIMATE_ACTION_OFF;
        }
        return (command_ > zero_) == heats_ ? climate::CLIMATE_ACTION_HEATING
                                            : climate::CLIMATE_ACTION_COOLING;
    }

    climate::ClimateMode working_;
    bool heats_; /* whether a command above `zero_` does */
    bool fahrenheit_{false};
};

} // namespace esphome::trimtab_component
#endif
