"""Finding the table: each case is a kind of file that people have, and the table that they see in it."""

import pytest
from sources.reading import content

from sumsq.messages import SumsqError
from sumsq.sources import read

XY = {"x": [1, 2, 3, 4], "y": [2.5, 4.5, 7, 9.25]}
ROWS = "1,2.5\n2,4.5\n3,7\n4,9.25\n"
PLAIN = "x,y\n" + ROWS


@pytest.mark.parametrize(
    ("text", "guesses"),
    [
        (PLAIN, ""),
        (PLAIN.rstrip(), ""),
        (PLAIN.replace("\n", "\r\n"), ""),
        (PLAIN.replace("\n", "\r"), ""),
        (PLAIN.replace("\n", "\r\r\n"), ""),
        (PLAIN + "\x1a", ""),
        ("\ufeff" + PLAIN, ""),
        (PLAIN.replace(",", "\t"), ""),
        (PLAIN.replace(",", " , "), ""),
        (PLAIN.replace("\n", ",\n"), ""),
        ("x,y\n" + ROWS.replace("\n", ",\n"), ""),
        ("x,y,,\n" + ROWS, ""),
        ("\n\n" + PLAIN.replace("\n", "\n\n") + ",\n,\n", ""),
        (",,\n," + PLAIN.replace("\n", "\n,") + ",\n", ""),
        ('"x","y"\n"1","2.5"\n"2","4.5"\n"3","7"\n"4","9.25"\n', ""),
        ("sep=;\n" + PLAIN.replace(",", ";"), ""),
        (PLAIN.replace(",", ";"), "separator"),
        (PLAIN.replace(",", "|"), "separator"),
        (PLAIN.replace(",", ";").replace(".", ","), "separator decimal_comma"),
        (PLAIN.replace(",", "\t").replace(".", ","), "decimal_comma"),
        (PLAIN.replace(",", " "), "spaces"),
        (PLAIN.replace(",", "   ").replace(".", ","), "spaces decimal_comma"),
        ("  x      y\n---  -----\n  1    2.5\n  2    4.5\n  3      7\n  4   9.25\n", "spaces"),
        ("| x | y |\n|---|---|\n| 1 | 2.5 |\n| 2 | 4.5 |\n| 3 | 7 |\n| 4 | 9.25 |\n", "separator"),
        (" x | y\n---+---\n" + ROWS.replace(",", " | ") + "(4 rows)\n", "separator footnotes"),
        ("Results of the trial\n" + PLAIN, "skipped"),
        ("Results,\n,\n" + PLAIN, "skipped"),
        ("Results, by month\n\n" + PLAIN, "skipped"),
        ("Sales report 2024\nExported on 2024-03-01, 12:00\n\n" + PLAIN, "skipped"),
        ("Device:,A17\nRate:,100\n\n" + PLAIN, "skipped"),
        ("Device,A17\nRate,100\nDate,2024-01-31\n\n" + PLAIN, "skipped"),
        ('5" disks, all kinds\n\n' + PLAIN, "skipped"),
        (",(단위: 명)\n" + PLAIN, "skipped"),
        ("# made by a logger\n# 2024, 3\n" + PLAIN, "skipped"),
        ("% made by a logger\n% second line\n" + PLAIN, "skipped"),
        ("# x,y\n" + ROWS, "header_comment"),
        ("#x y\n" + ROWS.replace(",", " "), "spaces header_comment"),
        ("x,y\ns,m\n" + ROWS, "units_row"),
        ("x,y\n[s],[m/s]\n" + ROWS, "units_row"),
        ("x,y\n1,2.5\n# restarted\n2,4.5\n3,7\n4,9.25\n", "comments"),
        ("x,y\n1,2.5\n2,4.5\nx,y\n3,7\n4,9.25\n", "comments"),
        (PLAIN + "\nSource: Statistics Korea, 2024\n", "footnotes"),
        (PLAIN + "※ 잠정치,\n자료: 통계청,\n", "footnotes"),
        (PLAIN + "* provisional\n", "footnotes"),
        (PLAIN + "Total,23.25\n", "total"),
    ],
)
def test_the_same_table_however_it_is_dressed(saved, text, guesses):
    found = content(saved(text))
    assert (found.columns, found.guesses) == (XY, set(guesses.split()))


EXPORTS = {
    "KOSIS, with years over measures": (
        '"행정구역별(1)",2022,2022,2023,2023\n'
        '"행정구역별(1)","인구 (명)","가구 (가구)","인구 (명)","가구 (가구)"\n'
        '"전국",600,60,630,66\n"서울특별시",300,30,310,31\n"부산광역시",200,20,210,22\n'
        '"대구광역시",100,10,110,13\n',
        {"행정구역별(1)": ["서울특별시", "부산광역시", "대구광역시"], "2023 가구 (가구)": [31, 22, 13]},
    ),
    "KOSIS, with months over measures": (
        '"시도별",2023.09,2023.09,2023.10,2023.10\n"시도별","취업자","실업자","취업자","실업자"\n'
        '"계",600,60,630,66\n"서울",300,30,310,31\n"부산",200,20,210,22\n"대구",100,10,110,13\n',
        {"2023.10 취업자": [310, 210, 110]},
    ),
    "KOSIS, with months as names": (
        '"시도별",2023.09,2023.10,2023.11\n"서울",300,30,310\n"부산",200,20,210\n"대구",100,10,110\n',
        {"2023.10": [30, 20, 10]},
    ),
    "KOSIS, with provisional years": (
        '"시도별",2021,2022,2023 p)\n"서울",300,30,310\n"부산",200,20,210\n"대구",100,10,110\n',
        {"2022": [30, 20, 10]},
    ),
    "KOSIS, with quarters": (
        '"시도별",2023.1/4,2023.2/4\n"서울",300,30\n"부산",200,-\n"대구",100,..\n"인천",50,10\n',
        {"2023.2/4": [30, None, None, 10]},
    ),
    "KOSIS, with time down the side": (
        '"시점","전국","전국"\n"시점","출생","사망"\n"2021",260,317\n"2022",249,372\n"2023",230,352\n',
        {"시점": [2021, 2022, 2023], "전국 사망": [317, 372, 352]},
    ),
    "Seoul, with 합계 down the first column": (
        '"동별(1)","동별(2)",2023,2023,2023\n"동별(1)","동별(2)","세대 (세대)","계 (명)","계 (명)"\n'
        '"동별(1)","동별(2)","소계","남자","여자"\n"합계","소계",100,210,220\n'
        '"합계","종로구",10,21,22\n"합계","중구",20,42,44\n"합계","용산구",30,63,66\n'
        '"합계","성동구",40,84,88\n',
        {"동별(2)": ["종로구", "중구", "용산구", "성동구"], "2023 계 (명) 남자": [21, 42, 63, 84]},
    ),
    "Seoul, with a subtotal over each district": (
        "자치구,동,인구\n합계,합계,210\n종로구,소계,60\n종로구,사직동,10\n종로구,삼청동,20\n"
        "종로구,부암동,30\n"
        "중구,소계,150\n중구,소공동,70\n중구,명동,80\n",
        {"인구": [10, 20, 30, 70, 80]},
    ),
    "Korea's register of residents": (
        '"행정구역","2024년01월_총인구수","2024년01월_세대수"\n"전국  (0000000000)","15,050","6,500"\n'
        '"서울특별시  (1100000000)","9,384","4,471"\n"부산광역시  (2600000000)","3,290","1,029"\n'
        '"대구광역시  (2700000000)","2,376","1,000"\n',
        {"2024년01월_총인구수": [9384, 3290, 2376]},
    ),
    "Korea's weather service": (
        "기온분석\n[검색조건]\n자료구분 : 일\n지역/지점 : 서울\n기간 : 20240101~20240103\n\n"
        "날짜,지점,평균기온(℃),최저기온(℃)\n\t2024-01-01,108,3.3,-0.3\n\t2024-01-02,108,2.9,1.8\n"
        "\t2024-01-03,108,,0.4\n\t\n",
        {"평균기온(℃)": [3.3, 2.9, None]},
    ),
    "World Bank": (
        '\ufeff"Data Source","World Development Indicators",\n\n"Last Updated Date","2024-06-28",\n\n'
        '"Country Name","Country Code","Indicator Name","1960","1961","1962","1963",\n'
        '"Aruba","ABW","GDP (current US$)","","","","",\n'
        '"Angola","AGO","GDP (current US$)","","","7.5","8",\n'
        '"Korea, Rep.","KOR","GDP (current US$)","3.9","2.4","2.8","3.9",\n'
        '"Namibia","NAM","GDP (current US$)","","1","2","3",\n',
        {"Country Code": ["ABW", "AGO", "KOR", "NAM"], "1962": [None, 7.5, 2.8, 2]},
    ),
    "World Bank's DataBank": (
        "Country Name,Country Code,2020 [YR2020],2021 [YR2021]\nAruba,ABW,..,3.5\nAngola,AGO,1.5,2.5\n"
        "Chad,TCD,4,..\n"
        ",,,\n,,,\nData from database: World Development Indicators,,,\nLast Updated: 06/28/2024,,,\n",
        {"2020 [YR2020]": [None, 1.5, 4]},
    ),
    "Eurostat, with flags": (
        "freq,unit,geo\\TIME_PERIOD\t2020 \t2021 \t2022 \nA,PC,AT\t6.0 \t6.2 b\t4.8 \n"
        "A,PC,BE\t5.8 \t6.3 \t5.6 p\n"
        "A,PC,BG\t: \t5.3 \t: c\nA,PC,CY\t7.6 e\t7.5 \t6.8 ep\n",
        {"2020": [6, 5.8, None, 7.6], "2022": [4.8, 5.6, None, 6.8]},
    ),
    "NOAA's trends": (
        "# ---------\n# USE OF THE DATA\n#\n# See the site for details.\n#\n#  year     mean      unc\n"
        "  1959   315.98     0.12\n  1960   316.91     0.12\n  1961   317.64     0.12\n",
        {"year": [1959, 1960, 1961], "mean": [315.98, 316.91, 317.64]},
    ),
    "NOAA's series": (
        "Global Land and Ocean Temperature Anomalies, January\nUnits: Degrees Celsius\n"
        "Base Period: 1901-2000\n"
        "Year,Value\n1880,-0.03\n1881,0.01\n1882,0.09\n",
        {"Year": [1880, 1881, 1882], "Value": [-0.03, 0.01, 0.09]},
    ),
    "NOAA's series, with its mark for missing": (
        "Global Land and Ocean\nMissing: -999\nYear,Value\n1880,-0.03\n1881,-999\n1882,0.09\n",
        {"Value": [-0.03, None, 0.09]},
    ),
    "NOAA's buoys": (
        "#YY  MM DD WSPD  PRES\n#yr  mo dy  m/s   hPa\n2024 01 01  7.0 1015.2\n2024 01 03  5.5 1011.9\n",
        {"WSPD": [7, 5.5]},
    ),
    "R's write.table": (
        '"mpg" "name"\n"Mazda RX4" 21 "a b"\n"Datsun 710" 22.8 "c"\n"Valiant" NA "d"\n',
        {"col1": ["Mazda RX4", "Datsun 710", "Valiant"], "mpg": [21, 22.8, None]},
    ),
    "R's write.table, with commas": (
        '"x","y"\n"1",5,2.5\n"2",7,4.5\n"3",6,8\n',
        {"x": [5, 7, 6], "y": [2.5, 4.5, 8]},
    ),
    "R's write.csv2": ('"";"x";"y"\n"1";1,5;NA\n"2";2,25;4\n', {"x": [1.5, 2.25], "y": [None, 4]}),
    "pandas, with numbers for names": (",0,1\n0,0.5,7.25\n1,0.25,3.5\n2,1.5,1.0\n", {"0": [0.5, 0.25, 1.5]}),
    "pandas, with numbers for names and no index": (
        "0,1,2\n0.5,7.25,1.5\n0.25,3.5,2.5\n1.5,1.0,0.5\n",
        {"0": [0.5, 0.25, 1.5]},
    ),
    "pandas, with two levels of names": (
        "Price,Close,Volume\nTicker,AAPL,AAPL\nDate,,\n2024-01-02,184.5,824\n2024-01-03,183.1,584\n"
        "2024-01-04,180.8,719\n",
        {"Close": [184.5, 183.1, 180.8], "Volume": [824, 584, 719]},
    ),
    "Excel in Germany": (
        "Umsatz nach Filiale;;\r\n;;\r\nFiliale;Fläche;Umsatz\r\nKöln;1.200;1.234,50 €\r\n"
        "Bonn;850;987,00 €\r\n"
        "Ulm;2.400;12.000,25 €\r\nSumme;4.450;14.221,75 €\r\n",
        {"Fläche": [1200, 850, 2400], "Umsatz": [1234.5, 987, 12000.25]},
    ),
    "Excel in France": (
        "Ville;Prix;Taux\nParis;10\u202f500,5;3,5 %\nLyon;5\xa0200;2,25 %\nNice;900;1 %\n",
        {"Prix": [10500.5, 5200, 900], "Taux": [3.5, 2.25, 1]},
    ),
    "names over groups": (
        ",Men,,Women,\nTown,height,weight,height,weight\nA,170,70,160,55\nB,172,71,161,56\n",
        {"Town": ["A", "B"], "Women weight": [55, 56]},
    ),
    "line breaks in quotes": (
        '"unit\nprice",note\n1,"two\nlines"\n2,"say ""hi"""\n',
        {"unit price": [1, 2], "note": ["two lines", 'say "hi"']},
    ),
    "names with spaces, aligned": (
        "State            Pop  Area\nNew York        19.5   141\nNorth Carolina  10.7   139\n"
        "Ohio            11.8\n",
        {"State": ["New York", "North Carolina", "Ohio"], "Area": [141, 139, None]},
    ),
    "levels of two words, aligned": (
        " year    co2    source\n 1959 315.97 Mauna Loa\n 1960  316.9 Mauna Loa\n",
        {"year": [1959, 1960], "source": ["Mauna Loa"] * 2},
    ),
    "levels of two words, between tabs": ("h\tpart\n64\tAlto 1\n62\tAlto 1\n", {"h": [64, 62]}),
    "one decimal comma in each row": ("a;b;c\n5,1;8;x\n4,9;9;y\n", {"a": [5.1, 4.9]}),
    "lists in a column": ("id,tags,x\n1,a|b,2.5\n2,c|d,3.5\n", {"x": [2.5, 3.5]}),
    "names like units, under a title": ("Diet, 2024\n\nDays,Weight\n0,184\n4,182\n", {"Days": [0, 4]}),
    "years in Korean as names": (
        "구,2020년,2021년\n중구,2019,2100\n서구,1990,2050\n",
        {"2020년": [2019, 1990]},
    ),
    "a first row of words": ("x,y\nunknown,unknown\n1,2\n3,4\n5,6\n", {"x": [1, 3, 5]}),
    "an oscilloscope": ("t,V\nSecond,Volt\n0,1.5\n0.1,1.6\n", {"t": [0, 0.1]}),
    "names given twice": ("x,x,y\n1,2,3\n4,5,6\n", {"x": [1, 4], "x_2": [2, 5]}),
    "one column": ("y\n1.5\n2\n", {"y": [1.5, 2]}),
    "one column of decimal commas": ("y\n1,5\n2,25\n3,75\n", {"y": [1.5, 2.25, 3.75]}),
    "one row": ("x,y\n1,2\n", {"x": [1], "y": [2]}),
    "only text": ("a,b\nu,v\nw,z\n", {"a": ["u", "w"]}),
    "no header": ("1,2.5\n2,4.5\n", {"col1": [1, 2], "col2": [2.5, 4.5]}),
    "no header, with rows like numbers": ("0,184.35\n4,182.51\n7,180.45\n", {"col1": [0, 4, 7]}),
    "no header, with text": ("5.1,3.5,setosa\n4.9,3.0,setosa\n", {"col1": [5.1, 4.9]}),
    "no header, with a gap first": ("1,?,a\n2,3.5,b\n3,4.5,c\n", {"col2": [None, 3.5, 4.5]}),
    "no header, with a year first": (
        "1990,2000\n1991,2100\n1992,2300\n1993,2250\n",
        {"col1": [1990, 1991, 1992, 1993]},
    ),
    "no header, with prices like years": (
        "a,2104,1999\nb,1600,3299\nc,2400,3690\nd,1416,2320\n",
        {"col2": [2104, 1600, 2400, 1416]},
    ),
    "a first row of gaps": ("g,x,y\na,NA,NA\nb,1,2\nc,3,4\n", {"x": [None, 1, 3]}),
    "a last row of gaps": ("g,x,y\nb,1,2\nc,3,4\nIsle of Man and others,,\n", {"x": [1, 3]}),
    "colours": ("colour,x\n#ff0000,1\n#00ff00,2\n#0000ff,3\n", {"x": [1, 2, 3]}),
    "a column named #": ("#,x\n1,5\n2,7\n", {"#": [1, 2], "x": [5, 7]}),
    "an error first in its row": ("x,y\n1,2\n#N/A,3\n4,5\n", {"y": [2, 3, 5]}),
    "a name that starts with #": ("g,x\nfirst,1\n#1 seller,2\nlast,3\n", {"x": [1, 2, 3]}),
    "a name that starts with #, under a comment": (
        "# note\ng,x\nfirst,1\n#1 seller,2\nlast,3\n",
        {"x": [1, 2, 3]},
    ),
}


@pytest.mark.parametrize("kind", EXPORTS)
def test_exports(saved, kind):
    text, expected = EXPORTS[kind]
    assert content(saved(text), *expected).columns == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n3,4,5\n6,7\n", "line 3 has 3 cells"),
        ("x,y\n1,5,2\n2,5,4\n3,5,7\n", "line 2 has 3 cells"),
        ("x,y,z\n1,2,3\n4,5,6\n7,8", "cut short"),
        ('x,y\n1,2\n3,"4\n5,6\n', "line 3: a quote opens"),
        ("x y z\n1 2 3\n4 5\n6 7 8\n", "line 3 has 2 cells"),
        ("x,y\nabout 1,2\n3,4\n5,6\n7,8\n", "line 2, column 'x': 'about 1'"),
        ("x,y\n1,2\n3,4\n5,6\nabout 7,8\n", "line 5, column 'x': 'about 7'"),
        ("x,y\n1,2\n3,4\n5,6\n7,oops\n", "line 5, column 'y': 'oops'"),
        (",,\n,,\n", "no table"),
    ],
)
def test_a_broken_table_is_refused_at_its_line(saved, text, message):
    with pytest.raises(SumsqError, match=message):
        content(saved(text))


def test_each_guess_can_be_overridden(saved):
    assert content(saved("7,8\n" + ROWS), header=1).columns == {"7": XY["x"], "8": XY["y"]}
    assert content(saved("a,b\nc,d\n"), header=0).columns == {"col1": ["a", "c"], "col2": ["b", "d"]}
    assert content(saved("a,b\n0,0\n" + PLAIN), skip=2).columns == XY
    assert content(saved(PLAIN + "0,0\n\n"), footer=1).columns == XY
    assert content(saved(PLAIN.replace(",", "~")), sep="~").columns == XY
    assert list(content(saved("x,y\ns,m\n" + ROWS), header=2).columns) == ["x s", "y m"]


def test_names_match_across_spaces_unicode_forms_and_case(saved):
    source = read(saved("\u1100\u1161 \u1102\u1161, Unit  Price ,ab,AB\n1,2,3,4\n"))
    assert [source.find(name) for name in ("가나", "unit price", "ab", "Ab")] == [
        "가 나",
        "Unit Price",
        "ab",
        None,
    ]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (",x\n0,5\n1,7\n", "col1"),
        ('"","x"\n"a",5\n"b",7\n', "col1"),
        ("Unnamed: 0,x\n0,5\n1,7\n", "Unnamed: 0"),
        ("x y\na 1 5\nb 2 7\n", "col1"),
        (",x\na,5\na,7\n", None),
        ("1,5\n2,7\n", None),
    ],
)
def test_saved_row_names_are_known(saved, text, name):
    assert read(saved(text)).row_names == ((name,) if name else ())


def test_a_first_value_that_could_be_a_year_is_data(saved):
    values = [2158, 139973, 43563, 1131, 11137, 500]
    text = "y,name\n" + "".join(f"{value},c{at}\n" for at, value in enumerate(values))
    assert content(saved(text), "y").columns["y"] == values
