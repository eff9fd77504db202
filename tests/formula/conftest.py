import pytest

from bootfit import tables
from bootfit.contract.spec import ReadOptions, Spec
from bootfit.formula import build
from bootfit.settings import Limits

SMALL = """y,x,g,t,w,b,day
3,1,a,3,1,TRUE,2020-01-03
5,2,b,1,2,FALSE,2020-01-01
4,3,a,1,0,TRUE,2020-01-02
8,,c,2,1,FALSE,2020-01-06
9,5,b,2,3,TRUE,2020-01-04
7,6,a,2,1,FALSE,2020-01-05
"""


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    def read(text=SMALL):
        path = tmp_path_factory.mktemp("formula") / "table.csv"
        path.write_text(text, encoding="utf-8")
        return tables.read(path, ReadOptions(), Limits())

    return read


@pytest.fixture(scope="session")
def small(read):
    return read()


@pytest.fixture(scope="session")
def design(read, small):
    def design(formula, text=None, limits=None, **fields):
        return build(Spec(formula=formula, **fields), read(text) if text else small, limits or Limits())

    return design
