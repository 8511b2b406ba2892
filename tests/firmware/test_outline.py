"""What the outliner may move, and what it must leave. test_images.py runs what it makes."""

import re

import pytest

from trimtab.hw.build.outline import shrink

LOAD = [f"lds r{22 + i},value{i}" for i in range(4)]  # 16 bytes


def program(**bodies):
    """main calls each of these functions but `handler`."""
    bodies["main"] = [f"call {name}" for name in bodies if name != "handler"]
    return "".join(
        f'.section .text.{name},"ax",@progbits\n.type {name}, @function\n{name}:\n'
        + "".join(f"\t{line}\n" for line in body)
        + f"\tret\n.size {name}, .-{name}\n"
        for name, body in bodies.items()
    )


def thrice(*lines):
    """With an instruction between them that stays where it is."""
    return [*lines, "push r2"] * 3


def shrunk(least=0, nested=False, **bodies):
    """The instructions of each function and routine."""
    _, *parts = re.split(
        r"(?m)^(\w+):\n", shrink(program(**bodies), "tick", least, nested).decode()
    )
    return {
        name: [line for line in text.splitlines() if not line.startswith(".")]
        for name, text in zip(parts[::2], parts[1::2], strict=True)
    }


def test_a_run_that_repeats_becomes_one_routine():
    after = shrunk(work=thrice(*LOAD), more=["nop", *LOAD])
    assert after["tt_shared_0"] == [*LOAD, "ret"]
    assert after["work"] == [*thrice("call tt_shared_0"), "ret"]
    assert after["more"] == ["nop", "call tt_shared_0", "ret"]


def test_a_run_that_ends_in_a_call_jumps_so_that_the_callee_has_the_same_stack():
    after = shrunk(work=thrice(*LOAD, "call multiply", "inc r4"))
    assert after["tt_shared_0"] == [*LOAD, "jmp multiply"]
    assert after["work"] == [*thrice("call tt_shared_0", "inc r4"), "ret"]


def test_a_skip_still_passes_over_just_one_instruction():
    after = shrunk(work=thrice("sbic 5,1", "inc r4", *LOAD, "sbrc r2,0"))
    assert after["work"] == [*thrice("sbic 5,1", "inc r4", "call tt_shared_0", "sbrc r2,0"), "ret"]


@pytest.mark.parametrize(
    "lines",
    [
        [f"sts {128 + i},r24" for i in range(4)],
        [f"ldi r{22 + i},lo8(.L{i})" for i in range(8)],
        [f"pop r{i}" for i in range(8)],
        ["brne .+16", *LOAD],
        [
            "in __tmp_reg__,__SREG__",
            "cli",
            "wdr",
            "sts 96,r24",
            "out __SREG__,__tmp_reg__",
            "sts 96,r25",
        ],
        ["inc r4"],
    ],
    ids=[
        "ports",
        "local labels",
        "the stack",
        "a branch over bytes",
        "the watchdog's sequence",
        "nothing to gain",
    ],
)
def test_these_stay_where_they_are(lines):
    assert shrunk(work=thrice(*lines))["work"] == [*thrice(*lines), "ret"]


def test_an_interrupts_handler_is_left_alone():
    assert shrunk(work=thrice(*LOAD), handler=LOAD)["handler"] == [*LOAD, "ret"]


@pytest.mark.parametrize(("least", "shared"), [(16, True), (18, False)])
def test_the_tick_and_what_it_calls_share_only_long_runs(least, shared):
    after = shrunk(least, tick=["call stage"], stage=thrice(*LOAD), idle=thrice(*LOAD))
    assert "call tt_shared_0" in after["idle"]
    assert ("call tt_shared_0" in after["stage"]) == shared


WORD = [f"lds r{22 + i},value+8+{i}" for i in range(4)]


def test_a_variable_is_reached_through_z_if_that_is_free():
    stores = ["sts other+1,r25", "sts other,r24"]
    after = shrunk(work=[*WORD, "call tt_avr_hold", *stores, "movw r30,r2"], tt_avr_hold=["nop"])
    assert after["work"] == [
        *("ldi r30,lo8(value+8)", "ldi r31,hi8(value+8)", "ld r22,Z"),
        *("ldd r23,Z+1", "ldd r24,Z+2", "ldd r25,Z+3", "call tt_avr_hold"),
        *("ldi r30,lo8(other+0)", "ldi r31,hi8(other+0)", "std Z+1,r25", "st Z,r24"),
        *("movw r30,r2", "ret"),
    ]


@pytest.mark.parametrize(
    "then",
    [
        ["ld r2,Z"],
        ["ldi r30,0", "lpm"],
        ["mov r30,r31", "ldi r31,0"],
        ["sbrc r2,0", "movw r30,r2", "icall"],
        ["breq .L1", "ret", ".L1:", "st Z,r2"],
        ["breq .+2", "rjmp .L1", "st Z,r2", ".L1:"],
        ["sbrc r2,0", "call multiply", "st Z,r2"],
        ["call tt_avr_hold", "st Z,r2"],
        ["call tt_avr_follow"],
        ["call tt_avr_relay"],
        ["jmp __tablejump2__"],
        [".if 0", "movw r30,r2", ".endif", "st Z,r2"],
    ],
    ids=" / ".join,
)
def test_z_is_left_alone_if_any_path_may_read_it(then):
    routines = {"hold": ["nop"], "follow": ["ld r0,Z"], "relay": ["call tt_avr_follow"]}
    after = shrunk(
        work=[*WORD, *then], **{f"tt_avr_{name}": each for name, each in routines.items()}
    )
    assert after["work"][:4] == WORD


def executed(after, name):
    """The instructions of a function, with each shared one's depth of calls."""
    for line in after[name]:
        kind, _, target = line.partition(" ")
        if target.startswith("tt_shared_"):
            yield from ((text, depth + (kind == "call")) for text, depth in executed(after, target))
        elif line != "ret":
            yield (f"call {target}", -1) if kind == "jmp" else (line, 0)


def test_nested_routines_do_the_same_and_bury_only_calls_that_take_nothing_from_the_stack():
    hold = ["sbrc r25,7", "call tt_avr_hold"]
    runs = [[*LOAD, *hold, f"inc r{i}", *LOAD[::-1], "call multiply", "inc r9"] for i in range(3)]
    work = [line for run in runs for line in thrice(*run)]
    flat, nested = (shrunk(0, deep, work=work, tt_avr_hold=["nop"]) for deep in (False, True))
    assert sum(map(len, nested.values())) < sum(map(len, flat.values()))
    steps = list(executed(nested, "work"))
    assert [text for text, _ in steps] == work
    assert {depth for text, depth in steps if text == "call multiply"} == {0}
    assert max(depth for text, depth in steps if text == "call tt_avr_hold") > 0


def test_long_calls_share_a_jump():
    far = thrice("call multiply")
    after = shrunk(0, True, multiply=["nop"], filler=["nop"] * 3000, work=far)
    assert after["work"] == [*thrice("call tt_shared_0"), "ret"]
    assert after["tt_shared_0"] == ["jmp multiply"]
