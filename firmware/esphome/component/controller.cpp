#include "controller.h"

#include <algorithm>
#include <cinttypes>
#include <cmath>

#include "esphome/core/hal.h"
#include "esphome/core/log.h"

namespace esphome::trimtab_component {

static const char *const TAG = "trimtab";
static constexpr uint32_t SECOND = 1000, HOUR = 3600 * SECOND;
static constexpr uint8_t MOST_OUTAGES = 3;
#ifdef USE_HOST
static constexpr size_t PIECE = 255; /* the most that it keeps under one key */
#else
static constexpr size_t PIECE = TRIMTAB_SAVED_SIZE;
#endif

void Outlet::set(float share) {
    level = share;
    if (smooth) {
        smooth->set_level(level);
    }
    keep_time();
}

/* Each cycle says its state again, in case a remote switch missed it. */
void Outlet::keep_time() {
    if (!switched) {
        return;
    }
    const uint32_t now = millis();
    const bool again = now / cycle != turn;
    /* It comes on only as a cycle starts, or for a full command, so a relay cannot chatter. */
    const bool wanted = now % cycle < level * cycle && (on || again || level >= 1);
    if (again || wanted != on) {
        turn = now / cycle;
        on = wanted;
        switched->set_state(on);
    }
}

void Controller::setup() {
    ::trimtab_init(&core_);
    now_ = millis();
    drive(safe_);
    open_store();
#ifdef TRIMTAB_PROFILE_TICKS
    bool following = false;
    kept_following_.load(&following);
    restore();
    if (following) { /* a profile is not remembered, and the target is no stand-in for it */
        set_enabled(false);
        keep_following(true);
    }
#else
    restore();
#endif
    const auto take = [this](float value) {
        if (std::isfinite(value)) {
            reading_ = value;
            read_at_ = millis();
        }
    };
    take(sensor_->state);
    sensor_->add_on_state_callback(take);
    set_interval(save_interval_, [this] { save(); });
    if (TRIMTAB_PERIOD < 0.1) { /* ESPHome would come round only every 16 ms */
        hurry_.start();
    }
#ifdef USE_OTA_STATE_LISTENER
    ota::get_global_ota_callback()->add_global_state_listener(this);
#endif
    report();
}

void Controller::loop() {
    const uint32_t now = millis();
    owed_ += uint64_t{now - now_} * 1000;
    now_ = now;
    if (now - read_at_ > timeout_) {
        reading_ = NAN;
    }
    if (owed_ >= TRIMTAB_PERIOD_MICROS) {
        owed_ %= TRIMTAB_PERIOD_MICROS; /* ticks that were missed are not made up */
        tick();
        report();
    }
    for (Outlet &outlet : outlets_) {
        outlet.keep_time();
    }
}

bool Controller::fresh() const {
    return !std::isnan(reading_);
}

void Controller::tick() {
    if (!running_ && enabled_ && !latched_ && fresh()) {
        std::isnan(manual_) ? ::trimtab_restart(&core_) : ::trimtab_restart_from(&core_, manual_);
        running_ = true;
    }
    manual_ = NAN;
    float command = safe_;
    if (running_) {
        double inputs[TRIMTAB_INPUTS + 1];
        std::ranges::transform(inputs_, inputs, [](auto *input) { return input->state; });
        command = ::trimtab_step(&core_, setpoint_, reading_, inputs);
        unsaved_ = true;
        if (const uint8_t fault = ::trimtab_fault(&core_); fault > TT_FAULT_DIVERGED) {
            trip(fault);
        }
#ifdef TRIMTAB_PROFILE_TICKS
        if (::trimtab_profile_state(&core_) == TT_PROFILE_DONE) {
            set_enabled(false);
        }
#endif
    }
    /* The loop holds its command for a few ticks more. Cutting in could short-cycle its relay, or
     * jump back to that command faster than its slew. */
    drive(fresh() || relay_ || slews_ ? command : safe_);
}

/* A long outage of the sensor trips the loop, which may start again when readings return. But each
 * start makes the supervisor forget the heat that has gone in, so outages that keep coming latch.
 */
void Controller::trip(uint8_t fault) {
    running_ = false;
    if (fault == TT_FAULT_SENSOR_RANGE && !fresh()) {
        outages_ = now_ - outage_at_ > HOUR ? 1 : outages_ + 1;
        outage_at_ = now_;
        if (outages_ <= MOST_OUTAGES) {
            return;
        }
    }
    ESP_LOGE(TAG, "%s: %s", status_->get_name().c_str(), ::trimtab_fault_name(fault));
    unsaved_ = false; /* it may have learned from the fault */
    latched_ = fault;
    drive(safe_);
    kept_fault_.save(&latched_); /* ESPHome reboots by itself, which must not clear it */
    global_preferences->sync();
}

void Controller::clear_fault() {
    if (latched_ || ::trimtab_fault(&core_)) {
        ::trimtab_restart(&core_);
        latched_ = TT_FAULT_NONE;
        outages_ = 0;
        kept_fault_.save(&latched_);
        report();
    }
}

void Controller::take_over(float command) {
    manual_ = command;
    running_ = false;
    set_enabled(true);
}

void Controller::ask(bool enabled, float setpoint) {
#ifdef TRIMTAB_PROFILE_TICKS
    if (!enabled && leading()) {
        ::trimtab_profile(&core_, TT_PROFILE_ABORT);
    } else if (enabled && !enabled_ && !leading()) {
        keep_following(false);
    }
#endif
    setpoint_ = setpoint;
    enabled_ = enabled;
    if (running_ && !enabled) {
        running_ = false;
        drive(safe_);
    }
}

void Controller::drive(float command) {
    command_ = command;
    const bool back = command < zero_ && outlets_.size() > 1;
    const float share = (command - zero_) / ((back ? reverse_scale_ : full_scale_) - zero_);
    Outlet &used = back ? outlets_.back() : outlets_.front();
    for (Outlet &outlet : outlets_) { /* the two are never on together */
        if (&outlet != &used) {
            outlet.set(0);
        }
    }
    used.set(std::clamp(relay_ ? std::round(share) : share, 0.0F, 1.0F));
}

void Controller::report() {
    const uint8_t flags = running_ ? ::trimtab_status(&core_) : 0;
    const uint8_t fault = latched_ ? latched_ : running_ ? ::trimtab_fault(&core_) : 0;
    const char *problem = fault                      ? ::trimtab_fault_name(fault)
                          : enabled_ && !fresh()     ? "no reading"
                          : flags & TT_CUT_BACK      ? "cut back"
                          : flags & TT_INPUT_MISSING ? "input missing"
                          : flags & TT_SETPOINT_HELD ? "setpoint held"
                                                     : nullptr;
    const char *status = problem ? problem : enabled_ ? "running" : "off";
    const bool news = status_->state != status;
    if (news) {
        status_->publish_state(status);
        if (problem_) {
            problem_->publish_state(problem != nullptr);
        }
    }
    const bool due = news || now_ - shown_at_ >= SECOND; /* Home Assistant stores all it is told */
#ifdef TRIMTAB_PROFILE_TICKS
    report_progress(due);
#endif
    if (due) {
        shown_at_ = now_;
        if (shown_command_ && shown_command_->get_raw_state() != command_) {
            shown_command_->publish_state(command_);
        }
        show();
    }
}

void Controller::open_store() {
    uint32_t key = status_->get_object_id_hash();
#ifdef USE_DEVICES
    key ^= status_->get_device_id();
#endif
    kept_fault_ = global_preferences->make_preference<uint8_t>(key + 1, true);
    kept_fault_.load(&latched_);
#ifdef TRIMTAB_PROFILE_TICKS
    kept_following_ = global_preferences->make_preference<bool>(key - 1, true);
#endif
    std::vector<uint8_t> bytes(TRIMTAB_SAVED_SIZE);
    bool found = true;
    for (size_t at = 0; at < bytes.size(); at += PIECE) {
        const size_t size = std::min(PIECE, bytes.size() - at);
        pieces_.push_back(global_preferences->make_preference(size, key + 2 + at, true));
        found = pieces_.back().load(&bytes[at], size) && found;
    }
    if (found && ::trimtab_load(&core_, bytes.data(), bytes.size()) != TRIMTAB_LOADED) {
        ESP_LOGW(TAG, "What was saved is not this loop's, so it starts as it was exported.");
    }
}

void Controller::save() {
    if (!unsaved_) {
        return;
    }
    unsaved_ = false;
    std::vector<uint8_t> bytes(TRIMTAB_SAVED_SIZE);
    ::trimtab_save(&core_, bytes.data(), bytes.size());
    for (size_t at = 0; at < bytes.size(); at += PIECE) {
        if (!pieces_[at / PIECE].save(&bytes[at], std::min(PIECE, bytes.size() - at))) {
            ESP_LOGW(TAG, "There is no room to save %u bytes. Lower net.hidden.",
                     unsigned{TRIMTAB_SAVED_SIZE});
            status_set_warning();
            return;
        }
    }
}

void Controller::on_shutdown() {
    running_ = false;
    drive(safe_);
    save();
}

void Controller::dump_config() {
    ESP_LOGCONFIG(TAG, "%s:\n  Period: %g s\n  Timeout: %" PRIu32 " ms",
                  status_->get_name().c_str(), TRIMTAB_PERIOD, timeout_);
}

} // namespace esphome::trimtab_component
