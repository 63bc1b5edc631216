"""A study in any layout, with any damage to its sheet, is read truly or refused with a cause."""

import os
import random
import unicodedata
from dataclasses import dataclass, field

from studies import partition, workbook, write_pictures, write_sheet

from jaxmed import JaxmedError
from jaxmed.data import read_dataset

STUDIES = int(os.environ.get("JAXMED_STUDIES", "120"))
CLASSES = [
    ("benign", "malignant"),
    ("0", "1"),
    ("-1", "1"),
    ("CNV", "DME", "NORMAL"),
    ("valid", "GT"),
]
IDENTIFIERS = ["{}", "{:04}", "P{:03}", "Patient_{:02}", "AB-{:05}"]
# Paths that show the patient, and then paths that do not.
TELLING = ["{id}/{i}.png", "{id}/study{i}/view1.jpg", "{id}_{i}.png", "scans/{id}-{view}.png"]
SILENT = ["img_{n:04}.png", "images_part_{part}/ISIC_{n:07}.jpg", "données/cam{part}_{n}.png"]
VIEWS = ["left", "right", "axial"]


@dataclass
class Study:
    """The truth, as each file's label and patient, and how to ask for it.

    Attributes:
        causes: What a refusal must name, one of which is enough. Without any, none is allowed.
    """

    truth: dict
    data: object
    options: dict = field(default_factory=dict)
    causes: list = field(default_factory=list)
    rows: int = 0


def draw_study(rng, root):
    classes, form = rng.choice(CLASSES), rng.choice(IDENTIFIERS)
    count = 4 * len(classes)
    numbers = rng.choice([range(1, count + 1), rng.sample(range(100, 9000), count)])
    sizes = [2, 2, 2, *(rng.randint(1, 3) for _ in range(count - 3))]
    images = [
        (form.format(number), classes[p % len(classes)], i)
        for p, (number, size) in enumerate(zip(numbers, sizes, strict=True))
        for i in range(size)
    ]
    layout = rng.choice(["folders", "manifest", "manifest", "image sheet", "patient sheet"])
    by_path = layout in ("folders", "patient sheet") or rng.random() < 0.3
    template = rng.choice(TELLING if by_path else SILENT)
    if layout == "folders":
        template = rng.choice(
            ["{label}/" + template, "{label}/{label}-{id}-{i}.png", "{id}/{label}/{i}.png"]
        )
    truth = {
        template.format(id=patient, label=label, i=i + 1, view=VIEWS[i], n=n, part=n % 2 + 1): (
            label,
            patient,
        )
        for n, (patient, label, i) in enumerate(images)
    }
    write_pictures(root, [unicodedata.normalize("NFD", path) for path in truth])
    study = Study(truth, root)
    if layout == "folders":
        study.causes += ["--class-level"] * template.startswith("{id}/{label}")
    else:
        write_rows(rng, study, layout, has_patients=layout == "patient sheet" or not by_path)
    return study


def write_rows(rng, study, layout, has_patients):
    label = rng.choice(["label", "Diagnosis", "dx", "target"])
    patient = rng.choice(["patient", "Patient ID", "person_id", "MRN"])
    path = rng.choice(["path", "File Name", "image_id", "id_code"])
    rows = [{path: name, label: y, patient: p} for name, (y, p) in study.truth.items()]
    if layout == "patient sheet":
        rows = [
            *{row[patient]: {label: row[label], patient: row[patient]} for row in rows}.values()
        ]
    elif not has_patients:
        rows = [{path: row[path], label: row[label]} for row in rows]
    elif rng.random() < 0.5:  # The names lack their folders, and their extensions.
        rows = [row | {path: row[path].rpartition("/")[2].partition(".")[0]} for row in rows]
    for damage in rng.sample(DAMAGE, rng.randint(0, 3)):
        damage(rng, rows, label, patient)
    if rng.random() < 0.12:
        study.causes.append(rng.choice(RUIN)(rng, rows, label))
    rng.shuffle(rows)
    study.rows, headings = len(rows), rng.sample([*rows[0]], len(rows[0]))
    cells = [[row[heading] for heading in headings] for row in rows]
    if rng.random() < 0.25:
        stale = [headings, *([row[h] if h != label else "old" for h in headings] for row in rows)]
        book = workbook(old=stale, new=[["Our study"], [], headings, *cells])
        book["old"].sheet_state, book.active = "hidden", 1
        book.save(sheet := study.data / "sheet.xlsx")
    else:
        sheet = write_sheet(study.data / "sheet.csv", ",".join(headings), cells, rng.choice(",;\t"))
        text = sheet.read_text("utf-8").replace("<quote>", '"')
        sheet.write_text(rng.choice(["", "\ufeff", "Exported in June\n\n"]) + text, "utf-8")
    if layout == "manifest":
        study.data = sheet
    elif rng.random() < 0.7:  # Otherwise the sheet has to be noticed.
        study.options["labels"] = sheet


def lose_zeros(rng, rows, label, patient):
    for row in rows:
        if row.get(patient, "").isdigit() and rng.random() < 0.5:
            row[patient] = str(int(row[patient])) + rng.choice(["", ".0"])


def retype(rng, rows, label, patient):
    for row in rng.sample(rows, 2):
        is_number = row[label].lstrip("-").isdigit()
        row[label] = row[label] + ".0" if is_number else f" {row[label].swapcase()} "
        if patient in row:
            row[patient] = row[patient].lower().replace("-", " ").replace("_", "")


def repeat_rows(rng, rows, label, patient):
    rows += [dict(row) for row in rng.sample(rows, 3)]


def add_columns(rng, rows, label, patient):
    for n, row in enumerate(rows):
        row |= {"Patient Age": str(rng.randint(20, 80)), "No.": str(n + 1), "site_id": str(n % 2)}
        row |= {"study_id": str(5000 + n)} if patient in row else {}


def break_a_formula(rng, rows, label):
    rng.choice(rows)[label] = "#REF!"
    return "#REF!"


def add_a_rival(rng, rows, label):
    for n, row in enumerate(rows):
        row["class"] = "xyz"[n % 3]
    return "--label-column"


def open_a_quote(rng, rows, label):
    for n, row in enumerate(rows):
        row["notes"] = "<quote>3 cm" * (n == 1)
    return "quotation mark"


DAMAGE = [lose_zeros, retype, repeat_rows, add_columns]
RUIN = [break_a_formula, add_a_rival, open_a_quote]


def misreading(study):
    """Return "" for the truth, "refused" for a refusal that names its cause, or else the fault."""
    try:
        dataset = read_dataset(study.data, **study.options)
    except JaxmedError as error:
        return "refused" if any(cause in str(error) for cause in study.causes) else str(error)
    names = [unicodedata.normalize("NFC", record.name) for record in dataset.records]
    if sorted(names) != sorted(study.truth):
        return "other images"
    labels, patients = zip(*map(study.truth.get, names), strict=True)
    if [r.label.casefold() for r in dataset.records] != [label.casefold() for label in labels]:
        return "other labels"
    if partition(names, dataset.groups) != partition(names, patients):
        return "other patients"
    if (
        dataset.rows
        and dataset.rows["used"] + sum("line" in name for name, _ in dataset.skipped) != study.rows
    ):
        return "rows unaccounted for"
    return ""


def test_a_study_is_read_truly_or_refused_with_its_cause(tmp_path):
    outcomes = [
        misreading(draw_study(random.Random(seed), tmp_path / str(seed))) for seed in range(STUDIES)
    ]
    assert {seed: why for seed, why in enumerate(outcomes) if why not in ("", "refused")} == {}
    print(f"{outcomes.count('refused')} of {STUDIES} were refused")
    assert outcomes.count("refused") <= 0.15 * STUDIES
