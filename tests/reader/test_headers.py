"""The vocabulary, and the mappings that overrule it."""

import json
from collections import defaultdict

import pandas as pd
import pytest

import curecast
from curecast.reader import mapping
from curecast.reader.headers import material_named, read_header
from curecast.reader.vocabulary import data, tokens
from curecast.register.schema import table_in

HEADERS = {
    "cement": "Cement (component 1)(kg in a m^3 mixture)|CEM II/A-L 32.5R"
    "|Type I/II|Zementgehalt|水泥|Cemnet",
    "slag": "BlastFurnaceSlag|blast_furnace_slag |GGBFS|Slag cement|escória|矿粉",
    "fly_ash": "FLYASH|ash|Fly ash (class C)|Class F Fly Ash|Class F Ash"
    "|Flugasche|cendres|ceniza|cinza|粉煤灰",
    "silica_fume": "SF|microsilica|Silikastaub|fumée de silice|humo de sílice|sílica ativa|硅灰",
    "water": "Water  (component 4)(kg in a m^3 mixture)|Watre|Wasser [l/m³]|水",
    "superplasticiser": "superplastic|Superplastisizer|Water_reducing_Admixture|Fließmittel|减水剂",
    "fine_aggregate": "fineagg|Fine Aggr.|0/4|M-Sand|Coarse sand|Aggregate 0-4 mm|Areia média",
    "coarse_aggregate": 'coarseagg|NCA_20_DOWN|#57|3/4" Rock|4/20 Limestone|8/16|Splitt|Brita 1',
    "recycled_aggregate": "RCA_10_DOWN|Recycled coarse aggregate",
    "strength_mpa": "csMPa|Concrete compressive strength(MPa, megapascals) "
    "|Stength|R28|Rc 7j|Break",
    "age_days": "Age (day)|age_in_days|Break Age|Prüfalter [d]|Days",
    "cast_date": "Date Cast|Betonierdatum|Date de coulage|Data de moldagem",
    "test_date": "Date of Testing|Prüfdatum|Fecha de rotura|试验日期",
    "cement_type": "Cement type|Zementsorte|水泥品种",
    "water_binder_ratio": "w/cm|water_TCM|Water-binder ratio|水胶比",
    "water_cement_ratio": "w/z-Wert|E/C|Relação a/c",
    "flow_mm": "Ausbreitmaß|Slump flow",
    "ignore": "Sl. No.|Target slump|Target mean strength|% of Design|Strength (Std)|Break Type|GWP",
}


@pytest.mark.parametrize("name", HEADERS)
def test_spellings(name):
    meanings = {header: read_header((header,)) for header in HEADERS[name].split("|")}
    found = {h: m.name if m.kind == "material" else m.kind for h, m in meanings.items()}
    assert found == dict.fromkeys(meanings, name)


def test_no_spelling_belongs_to_two_terms():
    terms = defaultdict(set)
    for section in ("materials", "roles", "subjects", "qualifiers", "units"):
        for term, entry in data("headers")[section].items():
            for spelling in entry.split(","):
                terms["".join(tokens(spelling))].add(term)
    assert {spelling: found for spelling, found in terms.items() if len(found) > 1} == {}


@pytest.mark.parametrize(
    ("header", "name", "role"),
    [
        ("Cement kiln dust", "cement_kiln_dust", "addition"),
        ("Steel slag (kg/m³)", "steel_slag", "addition"),
        ("rice_husk_ash_lb_yd3", "rice_husk_ash", "addition"),
        ("new_binder", "new_binder", "addition"),
        ("Glass sand", "glass_sand", "fine"),
        ("PP fibre", "pp_fibre", "fibre"),
        ("Retarder (L/m3)", "retarder", "admixture"),
    ],
)
def test_a_users_material_takes_its_role_from_its_words(header, name, role):
    assert material_named(header) == (name, role)


def test_a_table_shown_in_us_units_reads_back(cambridge):
    table = cambridge.to_frame().assign(curing_temp_c=20.0)
    back = curecast.read(table_in("us", table)).to_frame()
    pd.testing.assert_frame_equal(back[list(table)], table)


def test_curecasts_own_forecasts_are_never_results_or_inputs(read):
    register = read(
        "batch,cement,mean_mpa,lower_psi_28d,p_meets,weigh_cement_kg\nT1,300,41,36,1,9\n"
    )
    assert list(register.batches) == ["batch", "cement"] and not len(register.specimens)


def test_a_mapping_settles_any_column_and_can_be_saved(csv, tmp_path):
    file = csv("Kappa,Alpha,Beta,Gamma,Slump\nP1,500,40,4000,90\n")
    columns = ["Kappa=batch", "alpha=cement[lb/yd³]", "Beta=rice_husk_ash[kg/m3]"]
    columns += ["Gamma=strength_7d[psi, site]", "Slump=ignore"]
    account = curecast.check(file, columns=columns)
    assert account.register.to_frame().iloc[0].to_dict() == pytest.approx(
        {"batch": "P1", "cement": 296.638, "rice_husk_ash": 40}
        | {"age_days": 7, "strength_mpa": 27.579, "curing": "site"},
        abs=0.001,
    )
    mapping.save_mapping(account.mapping, tmp_path / "lab.json")
    again = curecast.read(file, columns=tmp_path / "lab.json")
    pd.testing.assert_frame_equal(again.to_frame(), account.register.to_frame())


@pytest.mark.parametrize(
    ("column", "said"),
    [
        ("Alpha", "Their name="),
        ("Alpha=cemment", "Did you mean cement"),
        ("Alpha=cement[psi]", "kg/m3, lb/yd3"),
        ("Alpha=batch[mm]", "no unit"),
    ],
)
def test_a_mapping_that_cannot_be_followed(refusal, column, said):
    assert said in refusal("Alpha,28d\n300,40\n", columns=[column])


def test_a_mapping_for_an_absent_header_is_said(read):
    assert "'Alpha'" in read("Batch,28d\nP1,40\n", columns={"Alpha": "cement"}).notes[0]


def test_a_file_that_is_no_mapping(tmp_path):
    (tmp_path / "lab.json").write_text(json.dumps([1, 2]), "utf-8")
    with pytest.raises(curecast.InputError, match="not a mapping"):
        mapping.as_mapping(tmp_path / "lab.json")


def test_every_choice_can_be_followed(csv):
    file = csv("Batch,Alpha,28d\nP1,1,40\n")
    for name, allowed in mapping.choices().items():
        for reading in (name, *(f"{name}[{unit}]" for unit in allowed[-1:])):
            account = curecast.check(file, columns={"Alpha": reading})
            assert account.columns["header"].tolist() == ["Batch", "Alpha", "28d"], account.problems
