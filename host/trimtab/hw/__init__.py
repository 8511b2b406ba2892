"""Boards, toolchains, emulators, flashing and the serial link."""
