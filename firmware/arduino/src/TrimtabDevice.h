// A whole trimtab device. You write a function that reads and one that drives, and it has the
// timer, arming, the host's timeout, saving and the link. trimtab_device.h describes each call.
#ifndef TT_ARDUINO_DEVICE_H
#define TT_ARDUINO_DEVICE_H

#include "TrimtabEeprom.h"
#include "TrimtabUno.h"

#if defined(TRIMTAB_TARGET_ONLY) && !defined(TT_ARDUINO_PACKED)
#error                                                                                             \
    "This chip has too little flash for a device that is built from C. Export again with --board uno and with avr-gcc on the PATH, or start from the Loop example."
#endif

class TrimtabDevice : TrimtabDeviceCore {
  public:
    // In the loop file's units. Give NAN for a reading that failed.
#if TRIMTAB_POLICY
    typedef void Read(float *state);
    typedef void Drive(const float *commands);
#elif TRIMTAB_INPUTS
    typedef float Read(float *inputs); // it returns the measurement
    typedef void Drive(float command);
#else
    typedef float Read();
    typedef void Drive(float command);
#endif

    TrimtabDevice(Read *reader, Drive *driver) : read_(reader), drive_(driver) {}

    // Call one of these in setup(), once the pins and the port are ready. This one saves nothing.
    template <class Port> void begin(Port &port, const tt_storage *storage = nullptr) {
        port_ = &port;
        board_ = {this, clock, receive<Port>, send<Port>, read, drive, storage, "arduino"};
        trimtab_device_init(core(), &board_);
    }

    // This one takes 2 * TRIMTAB_BANK_SIZE bytes of EEPROM from `start` on, and returns false if
    // they are not there. The device then runs, and saves nothing.
    template <class Port, class Eeprom, class = decltype(&Eeprom::length)>
    bool begin(Port &port, Eeprom &eeprom, uint16_t start = 0) {
        static TrimtabEeprom<Eeprom> memory;
        begin(port, memory.open(eeprom, start));
        return board_.storage != nullptr;
    }

    // Call it in loop(), as often as you can.
    void run() {
        trimtab_device_run(core());
    }

    bool arm() {
        return trimtab_device_arm(core());
    }
    void disarm() {
        trimtab_device_disarm(core());
    }
    bool armed() const {
        return trimtab_device_armed(core());
    }
#if !TRIMTAB_POLICY
    bool setSetpoint(float value) {
        return trimtab_device_set_setpoint(core(), value);
    }
    float setpoint() const {
        return trimtab_device_setpoint(core());
    }
#endif
#ifdef TRIMTAB_PROFILE_TICKS
    bool profile(uint8_t action) {
        return trimtab_device_profile(core(), action);
    }
    uint8_t profileState() const {
        return trimtab_device_profile_state(core());
    }
    int32_t profileTick() const {
        return trimtab_device_profile_tick(core());
    }
#endif
    uint8_t fault() const {
        return trimtab_device_fault(core());
    }
    const char *faultName() const {
        return trimtab_fault_name(fault());
    }
    uint8_t status() const {
        return trimtab_device_status(core());
    }
    void restart() {
        trimtab_device_restart(core());
    }
    bool save() {
        return trimtab_device_save(core());
    }

  private:
    static TrimtabDevice &of(void *self) {
        return *static_cast<TrimtabDevice *>(self);
    }

    static uint32_t clock(void *) {
        return micros();
    }

    template <class Port> static int receive(void *self) {
        return static_cast<Port *>(of(self).port_)->read();
    }

    // A USB port that nobody reads can make write() wait. Some ports never report any room.
    template <class Port> static bool send(void *self, uint8_t byte) {
        Port &port = *static_cast<Port *>(of(self).port_);
        const bool room = port.availableForWrite() > 0;
        of(self).reports_room_ |= room;
        return (room || !of(self).reports_room_) && port.write(byte) == 1;
    }

    static void read(void *self, float *readings) {
#if TRIMTAB_POLICY
        of(self).read_(readings);
#elif TRIMTAB_INPUTS
        readings[0] = of(self).read_(&readings[1]);
#else
        readings[0] = of(self).read_();
#endif
    }

    static void drive(void *self, const float *commands) {
#if TRIMTAB_POLICY
        of(self).drive_(commands);
#else
        of(self).drive_(commands[0]);
#endif
    }

    Read *read_;
    Drive *drive_;
    void *port_ = nullptr;
    bool reports_room_ = false;
    trimtab_board board_;
};

#if defined(__AVR__) && defined(RAMSTART)
// Serial, the core and the storage take about 255 bytes, and the stack up to 320.
static_assert(sizeof(TrimtabDevice) + 575 <= RAMEND + 1 - RAMSTART,
              "This chip has too little RAM. Lower net.replay or net.hidden, and export again.");
#endif

#endif
