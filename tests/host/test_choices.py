import pytest
from hypothesis import given
from hypothesis import strategies as st

from calbench import CalbenchError
from calbench.host.choice import format_choice, parse_choice
from calbench.host.registry import Registry

scalars = st.one_of(
    st.text(), st.booleans(), st.none(), st.integers(), st.floats(allow_nan=False, allow_infinity=False)
)


@given(
    st.dictionaries(
        st.from_regex(r"[a-z][a-z_]{0,5}", fullmatch=True), scalars | st.lists(scalars, max_size=3)
    )
)
def test_what_is_written_reads_back(parameters):
    assert parse_choice(format_choice("name", parameters)) == ("name", parameters)


@pytest.mark.parametrize(
    ("text", "parameters"),
    [
        ("shares:of=[4, 1,1]", {"of": [4, 1, 1]}),
        ('file:path="my data, 2.csv",train=300', {"path": "my data, 2.csv", "train": 300}),
        ('one-vs-one:of="binning:bins=20"', {"of": "binning:bins=20"}),
        (r"file:path=C:\data\new.csv", {"path": r"C:\data\new.csv"}),
        ("x:a=1e-3, b=TRUE,c=none,d=007", {"a": 0.001, "b": True, "c": "none", "d": "007"}),
    ],
)
def test_values(text, parameters):
    assert parse_choice(text)[1] == parameters


@pytest.mark.parametrize("text", ["a:b", "a:b=", "a:b=[1", 'a:b="x', "a:b=1,b=2", 'a:b="x"y', "a:b=[1,,2]"])
def test_bad_notation_is_explained(text):
    with pytest.raises(CalbenchError, match="name:key=value"):
        parse_choice(text)


def test_spellings_of_one_thing_share_an_identity():
    spellings = ["svm", "svm:C=1", "svm:kernel=rbf,C=1.0,label=mine"]
    assert len({Registry().resolve("classifier", each).identity for each in spellings}) == 1
    assert (
        Registry().resolve("classifier", "svm:C=2").identity
        != Registry().resolve("classifier", "svm").identity
    )


@pytest.mark.parametrize(
    ("kind", "choice", "message"),
    [
        ("calibrator", "plat", "Did you mean 'platt'"),
        ("calibrator", "binning:bin=3", "Did you mean 'bins'"),
        ("calibrator", "binning:bins=0", "bins=0 must be greater than or equal to 1"),
        ("calibrator", "binning:bins=2.5", "must be a valid integer"),
        ("calibrator", "one-vs-rest:of=plat", "Did you mean 'platt'"),
        ("classifier", "svm:kernel=gauss", "'linear', 'polynomial' or 'rbf'"),
        ("classifier", "svm:C=nan", "must be a finite number"),
        ("scenario", "shares", "needs the parameter of"),
        ("scenario", "shares:of=[1,0]", "greater than 0"),
    ],
)
def test_mistakes_name_the_way_out(kind, choice, message):
    with pytest.raises(CalbenchError, match=message):
        Registry().resolve(kind, choice)
