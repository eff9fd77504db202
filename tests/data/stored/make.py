"""Writes what a release stores for a table whose cells later releases read otherwise.

Run `python make.py VERSION` with that release of bootfit on the path. Never remake a release's files.
"""

import io
import sys
from pathlib import Path

from bootfit.contract.spec import ReadOptions
from bootfit.settings import Limits
from bootfit.tables import ingest

TABLE = """y,clock,lap,slot,price,amount,day
1,6:00,1:18.5,6:00,0000000,1.5,03/04/2020
2,18:00,1:20.1,7:00,0012.25,2.5,04/04/2020
4,6:00,1:18.5,8:00,0020.75,3.5,05/04/2020
3,18:00,1:20.1,Noon,0012.25,4.5,06/04/2020
6,6:00,1:18.5,noon,0020.75,5.5,07/04/2020
5,18:00,1:20.1,6:00,0012.25,6.5,08/04/2020
"""

if __name__ == "__main__":
    with ingest(io.BytesIO(TABLE.encode()), ReadOptions(), Limits()) as upload:
        (part,) = upload.parts()
        Path(__file__).with_name(f"{sys.argv[1]}.parquet").write_bytes(part)
        Path(__file__).with_name(f"{sys.argv[1]}.json").write_text(upload.profile.model_dump_json() + "\n")
