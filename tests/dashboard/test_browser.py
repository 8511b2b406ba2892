"""The real command, in a real browser."""

import csv
import http.client
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from trimtab.loop import edit, read

pytestmark = pytest.mark.slow
MARKUP = "<img src=x id=made>`${1}`{{2}}"
HANDSHAKE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


def check_the_gate(url):
    own = urlsplit(url)
    assert own.hostname == "127.0.0.1"

    def status(path, **headers):
        connection = http.client.HTTPConnection(own.netloc, timeout=60)
        connection.request("GET", path, headers=headers)
        code = connection.getresponse().status
        connection.close()
        return code

    socket = "_nicegui_ws/socket.io/?EIO=4&transport=websocket"
    assert status(own.path) == 200
    assert status("/") == status(own.path[:-2] + "/") == status("/%C3%A9/") == 403
    assert status(own.path, Host="other.invalid") == 403
    assert status(own.path + socket, Origin=f"http://{own.netloc}", **HANDSHAKE) == 101
    assert status("/" + socket, Origin=f"http://{own.netloc}", **HANDSHAKE) == 403
    for origin in ("http://other.invalid", "http://127.0.0.1", "null"):
        assert status(own.path, Origin=origin) == 403
        assert status(own.path + socket, Origin=origin, **HANDSHAKE) == 403


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.get_by_label(label, exact=True).press("Enter")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_a_loop_is_tuned_from_the_page_and_from_nowhere_else(cli, dashboard, browser, until):
    from playwright.sync_api import expect

    assert cli("new", "arm", "-o", "arm.toml").code == 0
    edit("arm.toml", {"actuator": {"unit": MARKUP}})
    process, url = dashboard("arm.toml", "virtual")
    check_the_gate(url)
    page, fetched, errors = browser.new_page(), [], []
    page.on("request", lambda request: fetched.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(url)
    state = page.locator("header [role=status]")
    expect(state).to_have_text("disarmed")
    expect(page.get_by_text(MARKUP).first).to_be_visible()
    assert page.locator("#made").count() == 0

    enter(page, "Manual command", "0")
    expect(state).to_have_text("manual")
    press(page, "Arm")
    expect(state).to_have_text("armed")
    enter(page, "Setpoint", "1e6")
    expect(page.get_by_text("is outside sensor.range")).to_be_visible()
    enter(page, "Setpoint", "0.5")
    expect(page.locator("header")).to_contain_text("set to 0.5")
    page.get_by_label("Mode").click()
    page.get_by_role("option", name="frozen").click()
    kp = f"{float(page.get_by_label('kp').input_value()) * 0.9:.2g}"
    enter(page, "kp", f"+{kp}")
    expect(page.get_by_label("kp")).not_to_have_value(f"+{kp}")  # the board's own comes back

    other = browser.new_page()
    other.set_viewport_size({"width": 360, "height": 640})
    other.goto(url)
    assert float(other.get_by_label("kp").input_value()) == pytest.approx(float(kp), rel=1e-3)
    expect(other.get_by_text("frozen: they act")).to_be_visible()
    with page.expect_download() as download:
        press(page, "Download")
    rows = list(csv.DictReader(download.value.path().read_text("utf-8").splitlines()))
    parts = [float(rows[-1][f"{name} ({MARKUP})"]) for name in ("command", "PID", "model", "net")]
    assert parts[0] == pytest.approx(sum(parts[1:]))
    page.get_by_role("tab", name="Learned").click()
    expect(page.get_by_role("row").filter(has_text="to 0.5")).to_be_visible()
    expect(page.get_by_role("row").filter(has_text="Friction")).to_contain_text(MARKUP)
    page.get_by_role("tab", name="Set up").click()
    press(page, "Record")
    expect(page.get_by_text("Disarm the board first.")).to_be_visible()
    press(page, "Keep the gains in the loop file")
    until(lambda: read("arm.toml").pid.kp == float(kp))
    assert page.locator("#made").count() == 0
    page.close()

    other.get_by_role("button", name="Save on the board").scroll_into_view_if_needed()
    expect(other.get_by_role("button", name="STOP")).to_be_in_viewport(ratio=1)
    assert other.evaluate("document.documentElement.scrollWidth") <= 360
    expect(other.locator("header [role=status]")).to_have_text("armed")
    press(other, "STOP")
    expect(other.locator("header [role=status]")).to_have_text("disarmed")
    press(other, "Arm")
    expect(other.locator("header [role=status]")).to_have_text("armed")
    other.close()
    until(lambda: "No page is open" in Path("dashboard.err").read_text())
    assert [one for one in fetched if not one.startswith((url, "blob:", "data:"))] == errors == []
    process.terminate()
    assert process.wait(60) == 0


def test_every_axis_of_a_group_is_shown_and_commanded(cli, dashboard, browser, until):
    from playwright.sync_api import expect

    assert cli("new", "two_zones").code == 0
    _, url = dashboard("two_zones.toml", "virtual")
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(url)
    expect(page.locator("header")).to_contain_text("right")
    expect(page.locator(".uplot")).to_have_count(4)
    enter(page, "Manual command of right", "30")
    expect(page.locator("header [role=status]")).to_have_text("manual")
    enter(page, "Setpoint of right", "75")
    expect(page.locator("header")).to_contain_text("set to 75")
    press(page, "right")
    kp = page.get_by_label("kp", exact=True).last
    kp.fill("+20")
    kp.press("Enter")
    expect(kp).to_have_value("20")
    page.get_by_role("tab", name="Learned").click()
    expect(page.get_by_role("row").filter(has_text="right.level")).to_contain_text("% per °C")
    page.get_by_role("tab", name="Set up").click()
    press(page, "Keep the gains in the loop file")
    until(lambda: read("right.toml").pid.kp == 20)
    assert (read("left.toml").pid.kp, errors) == (20.6, [])
