import pytest
from hypothesis import given
from hypothesis import strategies as st

from curecast import InputError
from curecast.design import exposure
from curecast.design.brief import plant_for, pose
from curecast.design.materials import catalogue, listing, read_figures
from curecast.design.requirements import MixRequirements

TOML = """
class = "C30/37"
exposure = ["XC3", "mine"]
unavailable = ["PFA"]
[required]
7 = 20
[bounds]
GGBS = [50, 200]
"w/b" = { max = 0.5 }
[classes.MINE]
water_ratio = 0.42
"""


@pytest.fixture(scope="module")
def brief(lab):
    def posed(*path, **typed):
        wanted = MixRequirements.of(*path, **typed)
        return pose(wanted, plant_for(wanted, lab, {}))

    return posed


def texts(requirements):
    return {requirement.text for requirement in requirements}


def test_options_add_to_a_file(tmp_path, brief):
    (tmp_path / "s.toml").write_text(TOML, encoding="utf-8-sig")
    found = brief(tmp_path / "s.toml", required="40", bounds=["slag=:150"], exposure="xf1")
    assert texts(found.strengths) >= {"20.0 MPa at 7 days", "40.0 MPa at 28 days"}
    assert texts(found.limits) >= {
        "slag 50 to 200 kg/m³",
        "slag at most 150 kg/m³",
        "w/b at most 0.5",
        "no fly ash (unavailable)",
    }
    ratios = {it.origin: it.high for it in found.limits if it.words.startswith("water/")}
    assert ratios == {"XC3": 0.55, "MINE": 0.42, "XF1": 0.55}


def test_a_file_keeps_its_own_units_beside_options_in_others(tmp_path, brief):
    (tmp_path / "s.toml").write_text('units = "si"' + TOML, encoding="utf-8")
    found = brief(tmp_path / "s.toml", required=5800, fixed=["water=280"], units="us")
    assert texts(found.strengths) >= {"20.0 MPa at 7 days", "40.0 MPa at 28 days"}
    assert texts(found.limits) >= {"slag 50 to 200 kg/m³", "water 166 kg/m³ (fixed)"}


def test_an_early_age_belongs_to_the_strength_and_not_to_the_class(brief):
    found = brief(required=20, age=7, strength_class="C30/37").strengths
    assert [(strength.age, strength.mpa) for strength in found] == [(7, 20), (28, 37)]


def test_us_units_convert_amounts_and_leave_ratios(brief):
    found = brief(required=4000, slump="3-5", bounds=["w/c=:0.45", "slag_share=20%:"], units="us")
    assert found.strengths[0].mpa == pytest.approx(27.579, abs=1e-3)
    assert found.wanted.slump_mm == pytest.approx((76.2, 127))
    assert texts(found.limits) == {"w/c at most 0.45", "slag share at least 0.2"}


def test_requirements_survive_being_sent_as_json():
    wanted = MixRequirements.of(required=[40, "20@7"], slump=(60, None), bounds=["slag=:150"])
    assert MixRequirements.model_validate_json(wanted.model_dump_json()).model_dump() == (
        wanted.model_dump()
    )
    assert "bounds" in MixRequirements.model_json_schema()["properties"]


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ({"required": 4000}, "For psi"),
        ({"required": 40, "units": "us"}, "For MPa"),
        ({"required": "nan"}, "finite number"),
        ({"required": [30, 40]}, "Two strengths"),
        ({"probability": 90}, "0.9999"),
        ({"exposure": "XC9"}, "no exposure class"),
        ({"slump": "wet"}, "needs a range"),
        ({"slump": 0}, "can be aimed at"),
        ({"bounds": ["slag=200:100"]}, "lower end"),
        ({"bounds": ["slag_share=:30"]}, "0.3 is 30%"),
        ({"bounds": ["w/b=:45"]}, "0.3 is 30%"),
        ({"bounds": ["slag"]}, "with a value"),
        ({"requried": 40}, "no option 'requried'"),
        ({"classes": {"A": {"water": 1}}}, "classes"),
    ],
)
def test_mistakes_are_named(typed, message, brief):
    with pytest.raises(InputError, match=message):
        brief(**typed)


@given(
    st.sampled_from(list(MixRequirements.model_fields)),
    st.recursive(
        st.text(max_size=8) | st.floats() | st.booleans(),
        lambda inner: (
            st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=2)
        ),
        max_leaves=4,
    ),
)
def test_any_value_is_understood_or_refused(brief, key, value):
    try:
        assert brief(**{key: value}).aim
    except InputError as error:
        assert str(error)


@pytest.mark.parametrize(
    ("name", "ratio", "cement", "grade"),
    [("XC1", 0.65, 260, "C20/25"), ("XS3", 0.45, 340, "C35/45"), ("C2", 0.4, None, "5000 psi")],
)
def test_classes_match_the_standards(name, ratio, cement, grade):
    found = exposure.classes(name)[name]
    assert (found.water_ratio, found.least_cement, found.strength_class) == (ratio, cement, grade)


@pytest.mark.parametrize(
    "text",
    [
        "material,relative_density,co2_kg_kg,price_per_tonne\nslag,2.85,0.08,95\n",
        "Supplier\nMaterial;Density (kg/m3);CO2 (kg/t);Price per kg\nGGBS;2850;80;0,095\n;;;\n",
    ],
)
def test_a_materials_file_reads_the_same_as_people_write_it(text, tmp_path):
    (tmp_path / "m.csv").write_text(text, encoding="utf-8")
    expected = {"relative_density": 2.85, "co2_kg_kg": 0.08, "price_per_tonne": 95}
    assert read_figures(tmp_path / "m.csv") == {"slag": pytest.approx(expected)}


@pytest.mark.parametrize(
    "text",
    [
        'material,co2_kg_per_tonne,price_per_tonne\nsand,5,22.125\nPCE,"1,880","1,800"\n',
        "material;co2_kg_per_tonne;price_per_tonne\nsand;5;22,125\nPCE;1.880;1.800\n",
    ],
)
def test_thousands_a_tonne_stay_thousands_beside_small_figures(text, tmp_path):
    (tmp_path / "m.csv").write_text(text, encoding="utf-8")
    sand, admixture = read_figures(tmp_path / "m.csv").values()
    assert admixture == pytest.approx({"co2_kg_kg": 1.88, "price_per_tonne": 1800})
    assert sand == pytest.approx({"co2_kg_kg": 0.005, "price_per_tonne": 22.125})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("material,co2_kg_kg\ncement,840\n", "from -4 to 30"),
        ("material,co2_kg_kg\ncement,#REF!\n", "not '#REF!'"),
        ("material,price\ncement,100\n", "price_per_tonne"),
        ("material,price_per_tonne\ncement,ask\n", "not 'ask'"),
        ("material,co2_kg_kg\nslag,0.1\nGGBS,0.2\n", "two rows for slag"),
        ("cement,0.8\nslag,0.1\n", "need a header row"),
    ],
)
def test_a_doubtful_materials_file_is_refused(text, message, tmp_path):
    (tmp_path / "m.csv").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        read_figures(tmp_path / "m.csv")


def test_an_unedited_listing_changes_nothing(lab):
    assert repr(catalogue(lab.materials, listing(lab))) == repr(catalogue(lab.materials))
