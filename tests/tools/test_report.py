from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

from controller.recording import open_log
from controller.status import State
from hal.errors import SkitterError
from tests.ticks import record, sensing_policy, walking_ticks
from tools.pages.svg_chart import Trace, chart, round_numbers
from tools.recordings.report import write_report


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)

    def fact(self, label):
        return self.texts[self.texts.index(label) + 1]


def page_of(tmp_path, ticks, *window):
    write_report(open_log(record(tmp_path, ticks)), tmp_path / "page.html", *window)
    return Page((tmp_path / "page.html").read_text())


def test_the_summary_holds_what_happened(tmp_path):
    ticks = list(walking_ticks(sensing_policy(tmp_path / "gait.onnx"), 101, events={75: ("it fell",)}))
    ticks[75:] = [replace(tick, state=State.FAULT, attitude=np.array([0, -1.0, 3])) for tick in ticks[75:]]
    ticks[40] = replace(ticks[40], lateness=0.0173, battery_volts=9.87)
    page = page_of(tmp_path, ticks)
    assert page.fact("Recorded") == "4.0 s, 101 ticks"
    assert (page.fact("Walking"), page.fact("Faults"), page.fact("3.00 s")) == ("3.0 s", "1", "it fell")
    assert (page.fact("Largest roll or pitch"), page.fact("Lowest battery")) == ("57.3°", "9.87 V")
    assert page.fact("Hottest servo") == "47 °C, right_rear_tibia"
    assert page.fact("Tick lateness") == "median 1.0 ms, worst 17.3 ms"
    assert [tag for tag, _ in page.tags].count("svg") == 4 + 6 + 3


def test_names_stay_text_and_the_page_fetches_nothing(tmp_path):
    event = "</table><script>alert(1)</script>"
    policy = sensing_policy(tmp_path / "<img src=x>é.onnx")
    page = page_of(tmp_path, walking_ticks(policy, 5, events={2: (event,)}))
    assert event in page.texts and page.fact("Policies run") == "<img src=x>é"
    assert not any(tag == "script" or {"src", "href"} & set(attributes) for tag, attributes in page.tags)


def test_a_window_of_time_can_be_chosen(tmp_path):
    ticks = list(walking_ticks(sensing_policy(tmp_path / "gait.onnx"), 100))
    assert page_of(tmp_path, ticks, 0.99, 2.01).fact("Recorded") == "1.0 s, 26 ticks"
    with pytest.raises(SkitterError, match=r"no ticks were recorded from 50 to 60 s; the log lasts [1-9]"):
        page_of(tmp_path, [], 50, 60)


def test_a_single_tick_of_nan_still_makes_a_page(tmp_path):
    [tick] = walking_ticks(sensing_policy(tmp_path / "gait.onnx"), 1)
    page = page_of(tmp_path, [replace(tick, attitude=np.full(3, np.nan), battery_volts=None)])
    assert page.fact("Lowest battery") == "not read"


def test_the_page_never_overwrites_a_recording(tmp_path):
    [path] = record(tmp_path, walking_ticks(sensing_policy(tmp_path / "gait.onnx"), 3))
    with pytest.raises(SkitterError, match="give --out a name that ends in"):
        write_report(open_log([path]), path)


def test_an_hours_chart_is_small_and_keeps_a_one_tick_spike():
    times = np.arange(90_000) * 0.04
    values = np.where(np.arange(90_000) == 54_321, 1.0, 0.0)
    svg = chart("spike", [Trace("", times, values)], (0, 3600), [], least_range=0.1)
    [line] = [attributes["d"] for _, attributes in Page(svg).tags if attributes.get("class") == "line"]
    heights = [float(point.split()[1]) for point in line.split("L")[1:]]
    assert len(heights) < 2200 and heights.count(min(heights)) == 1


def test_axes_have_round_numbers():
    assert round_numbers(-0.3, 9.9, 5) == [0, 5]
    assert round_numbers(11.02, 11.49, 5) == pytest.approx([11.1, 11.2, 11.3, 11.4])
