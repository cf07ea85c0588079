"""Markup in a record, a key or a name stays text: in pages, figures, spreadsheets, commands and queries."""

import base64
import csv
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest

import mrlab
from mrlab import Cluster, course, dataflow, faults, joins, mapreduce, pregel, serving, sql, streaming, unix
from mrlab.course.display.cards import Deck
from mrlab.course.grading.assignment import Assignment
from mrlab.course.grading.grader import Grade
from mrlab.course.grading.reports import write_reports
from mrlab.course.grading.roster import RosterEntry, Student
from mrlab.workflow import Workflow
from tests.jobs import sum_values

# Short, so that no view cuts it off; and with nothing that a file's name cannot hold.
NAME = "<q>$^^$\"'&{0}%s"
TEXT = f"{NAME}</script></pre><q>\x1b\0"
WITHOUT_MATHS = ("pre", "code", "script", "style", "title")


class Page(HTMLParser):
    """Fails on an element that mrlab never makes, and on text that Jupyter would typeset."""

    def __init__(self, html, typeset=True):
        super().__init__()
        self.typeset, self.open, self.words = typeset, [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        found = dict(attributes)
        assert tag != "q" and all(re.fullmatch(r"[\w:-]+", name) for name in found)
        if found.get("src", "").startswith("data:image/svg"):
            self.words += extract_svg_text(base64.b64decode(found["src"].partition(",")[2]))
        if tag not in ("img", "br", "meta", "input"):
            self.open.append(tag in WITHOUT_MATHS or "mathjax_ignore" in found.get("class", ""))

    def handle_endtag(self, tag):
        self.open.pop()

    def handle_data(self, text):
        assert not self.typeset or any(self.open) or text.count("$") < 2, text
        self.words += text


def extract_svg_text(svg):
    root = ElementTree.fromstring(svg)
    assert not root.findall(".//{*}q")
    return "".join(root.itertext())


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shown(monkeypatch):
    """Gives the words that a notebook would show for something."""
    outputs = []

    def display(output, **options):
        return outputs.append(output) if isinstance(output, dict) else output._ipython_display_()

    monkeypatch.setattr("mrlab.viz.widget.display", display)
    monkeypatch.setattr("IPython.display.display", display)

    def show(thing):
        outputs.clear()
        if hasattr(thing, "_ipython_display_"):
            thing._ipython_display_()
            return "".join(Page(output.get("text/html", "")).words for output in outputs)
        return Page(thing._repr_html_()).words

    return show


def once(record):
    mrlab.task().count(NAME)
    yield record, 1


def counted(**options):
    return mapreduce.run([TEXT, NAME], once, sum_values, combiner=sum_values, name=TEXT, **options)


def failed():
    with pytest.raises(mrlab.JobFailed) as failure:
        mapreduce.run([TEXT], lambda record: [{}[record]], name=TEXT)
    return failure.value.run


def lineage():
    context = dataflow.Context(appName=TEXT)
    context.setJobDescription(TEXT)
    context.parallelize([(TEXT, 1)]).setName(TEXT).cache().groupByKey().mapValues(list).collect()
    return context.last_run


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def query():
    return sql.run(f"SELECT {quoted(NAME)}, count(*) FROM {quoted(NAME)} GROUP BY 1", {NAME: {NAME: [TEXT]}})


RUNS = {
    "mapreduce": lambda: counted(cluster=Cluster(faults=[faults.Crash(after="map-0")])),
    "failed": failed,
    "streaming": lambda: streaming.run([NAME], ["cat", "-"], name=NAME),
    "join": lambda: joins.run([(TEXT, NAME)], [(TEXT, NAME)], name=TEXT),
    "dataflow": lineage,
    "pregel": lambda: pregel.connected_components([(TEXT, NAME)], name=TEXT),
    "sql": query,
    "shared": lambda: mrlab.share([mrlab.Batch(NAME, counted()), mrlab.Service(TEXT, reserved=1)]),
}


@pytest.mark.parametrize("engine", RUNS)
def test_in_the_player_and_all_that_it_saves(engine, shown):
    run = RUNS[engine]()
    assert "<q>$^^$" in shown(run) + extract_svg_text(run.save("run.svg").read_bytes())
    page = run.save("run.html").read_text()
    Page(page, typeset=False)
    assert "<q>" not in page and "\\u003cq>" in page
    run.save("run.png")  # matplotlib would raise on $^^$, if it took that for mathematics


def test_the_players_scripts_never_parse_text_as_html():
    scripts = list(Path(mrlab.__file__).parent.rglob("*.js"))
    parsing = re.compile(r"innerHTML|outerHTML|insertAdjacentHTML|document\.write|\beval\(")
    assert scripts and not [path for path in scripts if parsing.search(path.read_text())]


def filesystem():
    fs = mrlab.FileSystem()
    fs.put(NAME, TEXT)
    fs.corrupt(NAME)
    fs.repair()
    return fs


def workflow():
    Path(NAME).write_text(NAME)
    flow = Workflow()
    flow.job(NAME, once, sum_values, output=f"{NAME}2")
    return flow


def store():
    serving.build_table([TEXT], once, sum_values, output=NAME)
    (store := serving.KeyValueStore(f"{NAME}2")).publish(NAME)
    return store


def held_release():
    serving.build_table([NAME], once, sum_values, output="other")
    with pytest.raises(serving.ReleaseHeld) as held:
        store().publish("other", monitor=serving.Monitor())
    return held.value.verdict


def index():
    (index := serving.SearchIndex(NAME)).rebuild({NAME: f"ferry {TEXT}"})
    return index


def order_matters(key, values):
    yield key, list(values)


DISPLAYS = {
    "comparison": lambda: mrlab.compare(counted(), counted(splits=1)),
    "filesystem": filesystem,
    "plan": lambda: query().plan,
    "workflow": workflow,
    "report": lambda: workflow().run(),
    "store": store,
    "verdict": held_release,
    "index": index,
    "search": lambda: index().search(f"ferry {NAME}"),
    "pipeline": lambda: unix.pipeline("cat", [TEXT]),
    "log": lambda: unix.check_log([TEXT]),
    "audit": lambda: course.audit([(NAME, TEXT), (NAME, 1)], lambda pair: [pair], order_matters),
    "feedback": lambda: course.check("mean", mapper=lambda pair: [{}[TEXT]], reducer=sum_values),
    "cards": lambda: Deck((course.Card(1, NAME, TEXT, TEXT),)),
    "glossary": lambda: Deck((course.Card(1, NAME, TEXT, TEXT),), as_glossary=True),
}


@pytest.mark.parametrize("display", DISPLAYS)
def test_in_every_other_display(display, shown):
    assert "<q>$^^$" in shown(DISPLAYS[display]())


def test_in_the_table_of_marks_and_its_pages():
    starts = [f"{sign}1+1" for sign in ("=", "+", "-", "@", "\t=", "\r=")]
    rows = [
        (RosterEntry(Student(start, start + TEXT), Path(start + NAME), start), Grade(errors=[TEXT]))
        for start in starts
    ]
    write_reports(Path("marks.csv"), rows, Assignment(title=TEXT, quizzes={NAME: 1}), seed=1)
    with open("marks.csv", encoding="utf-8-sig", newline="") as file:
        table = list(csv.reader(file))
    assert len(table) == 1 + len(starts)
    assert not [cell for row in table for cell in row if re.match(r"\s*[-=+@]", cell)]
    for row in table[1:]:
        assert NAME in Page(Path(row[-2]).read_text(), typeset=False).words


def test_in_commands():
    words = "-n $(touch made); `touch made` > made"
    Path(words).write_text(f"{words}\n")
    assert unix.pipeline("cat", words).output == [words]
    assert streaming.run(words, "cat", "cat", env={"WORDS": words}).output == [(words, "")]
    assert dataflow.Context().parallelize([words], 1).pipe("cat").collect() == [words]
    assert [path.name for path in Path().iterdir()] == [words]


def test_in_queries():
    name = 'a" FROM b; --'
    table = sql.table({name: ["' OR ''='", "x"]}, name)
    assert table.select(quoted(name)).run().output == [("' OR ''='",), ("x",)]
    assert table.join(sql.table({name: ["x"]}, "b"), using=name).run().output == [("x",)]
    assert table.aggregate(**{name: "count(*)"}).run().columns == [name]
