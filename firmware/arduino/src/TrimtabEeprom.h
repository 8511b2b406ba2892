// A core's EEPROM object as a device's storage.
#ifndef TT_ARDUINO_EEPROM_H
#define TT_ARDUINO_EEPROM_H

#include "Trimtab.h"

#if defined(ARDUINO_ARCH_STM32) && !defined(DATA_EEPROM_BASE)
// Its EEPROM.write erases a page of flash for every byte. These of its calls work on a copy.
#define TT_ARDUINO_BUFFERED
extern "C" {
void eeprom_buffer_fill();
void eeprom_buffer_flush();
uint8_t eeprom_buffered_read_byte(const uint32_t pos);
void eeprom_buffered_write_byte(uint32_t pos, uint8_t value);
}
#endif

template <class Eeprom> class TrimtabEeprom {
#ifdef ARDUINO_ARCH_RENESAS
    static_assert(sizeof(Eeprom) == 0, "This core erases a block of flash for each byte of EEPROM, "
                                       "so saves would soon wear it out. Call begin(Serial).");
#endif

  public:
    // NULL if two records do not fit from `start` on.
    const tt_storage *open(Eeprom &eeprom, uint16_t start) {
        const uint32_t end = start + UINT32_C(2) * TRIMTAB_BANK_SIZE;
        eeprom_ = &eeprom;
        start_ = start;
        storage_ = {this, busy, read, write, nullptr, TRIMTAB_BANK_SIZE, 1, false, nullptr};
        prepare(eeprom, end, 0);
        return uint32_t(eeprom.length()) >= end ? &storage_ : nullptr;
    }

  private:
    // An EEPROM that has commit() is a copy of some flash. Writing that back stops the processor
    // for tens of milliseconds, which only a slow loop can bear while it is armed.
    template <class Copy>
    auto prepare(Copy &eeprom, uint32_t end, int) -> decltype(eeprom.commit(), void()) {
        if (uint32_t(eeprom.length()) <
            end) { // on an ESP32, a smaller size would cut off your data
            eeprom.begin(end);
        }
        storage_.erase_stalls = TRIMTAB_PERIOD_MICROS < 100000;
        storage_.commit = [](void *self) -> bool {
            return static_cast<Copy *>(of(self).eeprom_)->commit();
        };
    }

    void prepare(Eeprom &, uint32_t, long) {
#ifdef TT_ARDUINO_BUFFERED
        eeprom_buffer_fill();
        storage_.erase_stalls = TRIMTAB_PERIOD_MICROS < 1000000; // an F4's sector takes a second
        storage_.commit = [](void *) -> bool {
            eeprom_buffer_flush();
            return true;
        };
#elif !defined(__AVR__) // any write may have to erase some flash, as on a Teensy 4
        storage_.erase_stalls = TRIMTAB_PERIOD_MICROS < 100000;
        storage_.commit = [](void *) -> bool { return true; };
#endif
    }

    static TrimtabEeprom &of(void *self) {
        return *static_cast<TrimtabEeprom *>(self);
    }

    static bool busy(void *) {
#if defined(__AVR__) && defined(EEPE)
        return EECR & _BV(EEPE);
#else
        return false;
#endif
    }

    static uint32_t read(void *self, uint32_t address) {
        uint32_t word = 0;
        for (uint8_t i = 4; i-- > 0;) {
#ifdef TT_ARDUINO_BUFFERED
            word = word << 8 | eeprom_buffered_read_byte(of(self).start_ + address + i);
#else
            word = word << 8 | of(self).eeprom_->read(int(of(self).start_ + address + i));
#endif
        }
        return word;
    }

    static void write(void *self, uint32_t address, uint32_t value) {
#ifdef TT_ARDUINO_BUFFERED
        eeprom_buffered_write_byte(of(self).start_ + address, uint8_t(value));
#else
        of(self).eeprom_->write(int(of(self).start_ + address), uint8_t(value));
#endif
    }

    Eeprom *eeprom_;
    uint16_t start_;
    tt_storage storage_;
};

#endif
