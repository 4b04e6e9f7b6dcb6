"""Importing a spreadsheet: drop it, check how it was read, confirm."""

from fastapi import APIRouter, Response, UploadFile

from curecast.reader.export import blank_workbook
from curecast.reader.mapping import choices
from curecast.register.columns import CONDITIONS, IDENTITY, MATERIALS, MEASUREMENTS, RESULT
from curecast.web.files import XLSX, download, uploaded
from curecast.web.importing import drafts
from curecast.web.importing.merging import VERSION
from curecast.web.pages.display import PageDisplay
from curecast.web.pages.visit import Visited, see
from curecast.web.schemas import DraftChoices, Id
from curecast.web.security import MAX_UPLOAD_BYTES
from curecast.web.store import batches

MAX_LISTED = 200
EARLIER_LISTED = 10
_OWN_KINDS = {
    "addition": "Binder addition",
    "admixture": "Admixture",
    "fine": "Other fine aggregate",
    "coarse": "Other coarse aggregate",
    "fibre": "Fibre",
    "other": "Other material",
    "covariate": "Other input, known at casting",
    "factor": "Other label, such as a lab",
    "property": "Other measurement",
}

router = APIRouter()


@router.get("/import")
def import_page(visit: Visited) -> Response:
    earlier = visit.connection.execute(drafts.LISTED.limit(EARLIER_LISTED)).all()
    flagged = batches.load(visit.connection, batches.FLAGGED.limit(MAX_LISTED))
    return visit.render("import.html", earlier=earlier, flagged=flagged, most=MAX_UPLOAD_BYTES)


@router.post("/import")
def upload(visit: Visited, file: UploadFile, mixes: UploadFile | None = None) -> Response:
    draft = drafts.begin(visit.service.database, uploaded(file, mixes), None, None, confirmed=False)
    return see(f"/import/{draft.about['id']}")


@router.get("/import/template.xlsx")
def template(visit: Visited) -> Response:
    return download(blank_workbook(visit.show.units), "register.xlsx", XLSX)


@router.get("/import/{id}")
def review(visit: Visited, id: Id) -> Response:
    preview = drafts.preview(visit.connection, id)
    report, merge, show = preview.report, preview.merge, visit.show
    if report is None:
        return see("/import")
    differences = merge.differences if merge else []
    materials = report.register.materials if report.register is not None else ()
    visit.show = PageDisplay(show.units, {*show.materials, *materials})
    return visit.render(
        "review.html",
        preview=preview,
        added=[one.batch for one in differences if one.kind == "new batch"],
        altered=[one for one in differences if one.kind != "new batch"],
        most=MAX_LISTED,
        new_sheets=drafts.new_sheets(report, preview.about["options"]),
        columns=report.columns.to_dict("records"),
        choices=choices(),
        groups=_grouped(show),
    )


@router.post("/import/{id}")
def revise(visit: Visited, id: Id) -> Response:
    """Keep the drop-downs that were changed. A new meaning starts from its own usual unit."""
    columns = {}
    for place in visit.group("header"):
        name, unit = visit[f"name.{place}"], visit[f"unit.{place}"]
        if name != visit[f"was.name.{place}"]:
            columns[visit[f"header.{place}"]] = name
        elif unit != visit[f"was.unit.{place}"]:
            columns[visit[f"header.{place}"]] = f"{name}[{unit}]" if unit else name
    answers = {key: visit[f"answer.{key}"] for key in visit.group("answer")}
    if visit["answer.version"] == visit["was.version"]:
        answers.pop(VERSION, None)
    if visit["all"] and (merge := visit.service.database.read(drafts.preview, id).merge):
        answers |= {question["key"]: visit["all"] for question in merge.questions}
    sent = {"columns": columns, "answers": answers, "sheet": visit.fields.get("sheet")}
    drafts.revise(visit.service.database, id, visit.show.checked(DraftChoices, sent))
    return see(f"/import/{id}")


@router.post("/import/{id}/confirm")
def confirm(visit: Visited, id: Id) -> Response:
    drafts.confirm(visit.service.database, id, visit.fields.get("seen"))
    visit.service.refits.hurry()
    return see("/pours", imported=id)


@router.post("/import/{id}/discard")
def discard(visit: Visited, id: Id) -> Response:
    drafts.discard(visit.service.database, id)
    return see("/import")


def _grouped(show: PageDisplay) -> dict[str, dict[str, str]]:
    """The reader's choices under headings, each with its wording."""
    aged = {name: name.removeprefix("strength_").removesuffix("d") for name in choices()}
    strengths = {name: f"Strength at {age} d" for name, age in aged.items() if age.isdecimal()}
    groups = {
        "Leave out": ("ignore",),
        "The batch": (*IDENTITY, *CONDITIONS),
        "Results": (*strengths, *RESULT, "test_date", "load", "specimen_id"),
        "Measurements": (*MEASUREMENTS,),
        "Recipe": (*MATERIALS,),
        "Of your own, under its header": (*_OWN_KINDS,),
    }
    groups["Other"] = tuple(n for n in choices() if not any(n in its for its in groups.values()))
    words = strengths | _OWN_KINDS | {"ignore": "Not used", "batch": "Batch name"}
    return {title: {n: words.get(n) or show.words(n) for n in its} for title, its in groups.items()}
