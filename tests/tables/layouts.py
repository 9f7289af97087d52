"""Files laid out as instruments, archives and spreadsheets write them."""

STATIONS = "id,temp,rain\nA1,1.5,3\nB2,-2.25,\nC3,12.75,40\nD4,0.5,7\n"
ROWS = STATIONS.partition("\n")[2]
SPECTRUM = "nm,abs\n850,0.61\n852,0.72\n854,0.83\n856,0.94\n"
SPECTRA = "850,852,854,fat\n2.61,2.62,2.63,22.5\n2.83,2.84,2.85,40.1\n2.11,2.14,2.15,8.4\n"
YEARS = "site,2020,2021\nLeeds,1.5,3\nYork,2.5,4.5\nHull,0.5,7\n"
NAMES = "column_1,column_2,column_3\n"
SETTINGS = "".join(f"Setting {name}: {n}\n" for n, name in enumerate("abcdefghijklmnopqrst"))


def german(text):
    return text.replace(",", ";").replace(".", ",")


def under_header(text, lines):
    return text.replace("\n", "\n" + lines, 1)


# Each is read with no option, and gives the table of the clean text beside it.
READ = {
    "title over numbers": ("NIR Spektren\n" + german(SPECTRA), SPECTRA),
    "title with a comma over semicolons": ("Spektren, Labor 2\n" + german(SPECTRA), SPECTRA),
    "notes with commas around semicolons": (
        "Blatt 1, Labor\n" + german(SPECTRUM) + "Quelle: Labor, Bonn\n",
        SPECTRUM,
    ),
    "padded title over numbers": ("NIR,,,\n" + SPECTRA, SPECTRA),
    "a date as the title": ("2024-05-01\n" + SPECTRA, SPECTRA),
    "a year as the padded title": ("2024,,\n,,\n" + STATIONS, STATIONS),
    "counts as the title": ("4,2\n" + SPECTRA, SPECTRA),
    "title as wide as the table": ("Rain, snow, and sun\n\n" + STATIONS, STATIONS),
    "title as wide as the table, with no gap": ("Rain, Leeds, 2023\n" + STATIONS, STATIONS),
    "title as wide as the years": ("Rain, by year, in mm\n" + YEARS, YEARS),
    "title over two columns": ("Sample 7\n" + SPECTRUM, SPECTRUM),
    "more settings than rows": (SETTINGS + "[Data]\n" + STATIONS, STATIONS),
    "hundreds of settings": ("gain=5\nmode=fast\n" * 200 + STATIONS, STATIONS),
    "settings over two columns": ("Operator,Ann\nGain,5\nMode,fast\n" + SPECTRUM, SPECTRUM),
    "settings with colons": ("Operator:,Ann\n" + SPECTRUM, SPECTRUM),
    "spectrometer": (
        "TITLE,leaf\nNPOINTS,4\nXYDATA\n" + SPECTRUM + "\n[Comments]\nSample name,leaf\nScans,16\n",
        SPECTRUM,
    ),
    "groups over names": (",Weather,\n" + STATIONS, STATIONS),
    "many comments": ("# a, b; c\n" * 500 + STATIONS, STATIONS),
    "comment among rows": (STATIONS.replace("C3", "# moved\nC3"), STATIONS),
    "closing comment with commas": (STATIONS + "# done, at 12, by 3\n", STATIONS),
    "units": (under_header(STATIONS, ",°C,mm\n"), STATIONS),
    "units in brackets": (under_header(STATIONS, "[-],[K],[l/m2]\n"), STATIONS),
    "units under numbers": (under_header(SPECTRA, "nm,nm,nm,%\n"), SPECTRA),
    "units and a rule": (under_header(STATIONS, "-,degC,mm\n--,----,--\n"), STATIONS),
    "padded footer": (german(SPECTRA) + "Quelle: Labor;;;\n", SPECTRA),
    "padded footer under text": (STATIONS + ",,\nSource: weather service,,\n,,\n", STATIONS),
    "a word under ids": (STATIONS + "Provisional,,\n", STATIONS),
    "footer in the second column": (SPECTRA + ",Source: lab,,\n", SPECTRA),
    "footer of two lines": (SPECTRA + '"Source: lab,\nBonn",,,\n', SPECTRA),
    "more prose than rows": ("These are the data of the trial.\n" * 9 + STATIONS, STATIONS),
    "spaces between hundreds": ("a b\n100 200\n300 400\n", "a,b\n100,200\n300,400\n"),
    "spaces between words": ("a b c\nx y z\nx z z\n", "a,b,c\nx,y,z\nx,z,z\n"),
    "closing line": (SPECTRA + "!table_end\n", SPECTRA),
    "closing word": (STATIONS + "END\n", STATIONS),
    "end of file mark": (STATIONS + "\x1a", STATIONS),
    "footer of one column": ("a\n1.5\n2.5\n3.5\nSource: lab\n", "a\n1.5\n2.5\n3.5\n"),
    "total and a note": (STATIONS + "Total,12.5,50\n\nSource: lab\n", STATIONS),
    "psql": (
        " id | temp | rain\n----+------+-----\n" + ROWS.replace(",", " | ") + "(4 rows)\n\n",
        STATIONS,
    ),
    "mysql": (
        "+----+------+\n| nm | abs |\n+----+------+\n| 850 | 0.61 |\n| 852 | 0.72 |\n"
        "| 854 | 0.83 |\n| 856 | 0.94 |\n+----+------+\n4 rows in set (0.00 sec)\n",
        SPECTRUM,
    ),
    "World Bank": (
        '"Data Source","World Development Indicators",\n\n"Last Updated Date","2024-06-28",\n\n'
        '"Country Name","Code","2020","2021",\n"Aruba","ABW","1.5","",\n'
        '"Korea, Rep.","KOR","2.5","3.5",\n"Namibia","NAM","","0.5",\n',
        'Country Name,Code,2020,2021\nAruba,ABW,1.5,\n"Korea, Rep.",KOR,2.5,3.5\nNamibia,NAM,,0.5',
    ),
    "DataBank": (
        STATIONS.replace("-2.25,", "-2.25,..")
        + ",,\n,,\nData from database: Indicators,,\nLast Updated: 06/28/2024,,\n",
        STATIONS,
    ),
    "Eurostat": (
        "unit,geo\\time\t2021 \t2020 \nPC,AT\t1.5 \t: \nPC,BE\t2.5 \t3.5 \nPC,DE\t: \t0.5 \n",
        '"unit,geo\\time",2021,2020\n"PC,AT",1.5,\n"PC,BE",2.5,3.5\n"PC,DE",,0.5\n',
    ),
    "Eurostat's legend": (STATIONS + ",,\nSpecial value,,\n:,not available,\n", STATIONS),
    "NOAA buoy": (
        "#YY  MM WSPD\n#yr  mo m/s\n2024 01  5.5\n2024 12 12.5\n2024 11  0.5\n",
        "#YY,MM,WSPD\n2024,01,5.5\n2024,12,12.5\n2024,11,0.5\n",
    ),
    "NOAA gases": (
        "# Use of these data\n#\n# See the notes, please.\n#\n#  nm   abs\n"
        "  850  0.61\n  852  0.72\n  854  0.83\n  856  0.94\n",
        SPECTRUM,
    ),
    "gene expression": (
        '!Series_title\t"Liver"\n!Sample_title\t"a"\t"b"\n!series_matrix_table_begin\n'
        + STATIONS.replace(",", "\t")
        + "!series_matrix_table_end\n",
        STATIONS,
    ),
    "ARFF": (
        "% Weather\n@relation w\n@attribute id string\n@attribute t real\n@attribute r real\n"
        "@data\n1,1.5,3\n2,2.5,?\n1,0.5,4\n",
        NAMES + "1,1.5,3\n2,2.5,\n1,0.5,4\n",
    ),
    "spaces and question marks": (
        "0.5 ? 3\n? 1.5 4\n0.7 2.5 ?\n0.2 1 2\n",
        NAMES + "0.5,,3\n,1.5,4\n0.7,2.5,\n0.2,1,2",
    ),
    "spaces and words": (
        "A11 6 1.5\nA12 48 0.5\nA11 12 2.5\n",
        NAMES + "A11,6,1.5\nA12,48,0.5\nA11,12,2.5",
    ),
    "spaces, then a tab and quotes": (
        '18.0   8\t"ford torino"\n15.5   ?\t"amc rebel"\n26.0   4\t"ford torino"\n',
        NAMES + "18.0,8,ford torino\n15.5,,amc rebel\n26.0,4,ford torino\n",
    ),
    "uneven tabs": ("1.5\t2\t3\n2.5\t\t1\t4\n0.5\t3\t2\n", NAMES + "1.5,2,3\n2.5,1,4\n0.5,3,2\n"),
    "spaces and decimal commas": (SPECTRUM.replace(",", " ").replace(".", ","), SPECTRUM),
    "one space and empty cells": (STATIONS.replace(",", " "), STATIONS),
    "spaces, a title and a footer": (
        "Leaf 7 of the north plot\n" + SPECTRUM.replace(",", "  ") + "End of data\n",
        SPECTRUM,
    ),
    "NumPy": ("# " + SPECTRUM.replace(",", " "), SPECTRUM),
    "write.table": (
        '"a" "b c"\n"3" 1.5 "x y"\n"17" NA "z"\n"4" 2.5 "z"\n',
        ",a,b c\n3,1.5,x y\n17,,z\n4,2.5,z\n",
    ),
    "write.table with row names": (
        '"mpg" "cyl"\n"Mazda RX4" 21.5 6\n"Datsun 710" 22.8 4\n"Valiant" 18.1 6\n',
        ",mpg,cyl\nMazda RX4,21.5,6\nDatsun 710,22.8,4\nValiant,18.1,6\n",
    ),
    "a printed frame": (
        "     a   b\n0  1.5  10\n1  NaN   2\n2  2.5   3\n",
        ",a,b\n0,1.5,10\n1,,2\n2,2.5,3",
    ),
    "aligned, with gaps": (
        "Rain by city\n\nCity        Mean temp   Rain\nNew York         12.5     30\n"
        "Ely                       4\nSan Jose          9.5       \nRome             15.5     12\n",
        "City,Mean temp,Rain\nNew York,12.5,30\nEly,,4\nSan Jose,9.5,\nRome,15.5,12\n",
    ),
    "tildes": (STATIONS.replace(",", "~"), STATIONS),
    "colons": (STATIONS.replace(",", ":"), STATIONS),
}

# Each is refused at first. The error's advice gives the table of the clean text.
ADVISED = {
    "unknown units": (under_header(STATIONS, "code,Celsius,tips\n"), STATIONS),
    "a title of as many words as names": ("Rain in 2023\n" + STATIONS.replace(",", " "), STATIONS),
    "a title in as many cells as names": ("Rain,Leeds,2023\n" + STATIONS, STATIONS),
    "a title of phrases": ("Trial 7,Leeds,spring run\n" + STATIONS, STATIONS),
    "units under phrases": (
        "dry mass,sugar content\nkg,Brix\n1.5,3\n2.5,4\n",
        "dry mass,sugar content\n1.5,3\n2.5,4\n",
    ),
    "a note that could be a name": (YEARS + "Quelle: Labor,,\n", YEARS),
    "padded settings over years": ("Exported,2024-05-01,\nBy,Ann,\n" + YEARS, YEARS),
    "one unknown unit": (under_header(STATIONS, ",Brix,\n"), STATIONS),
    "units with a number": (under_header(SPECTRA, "cts,1,cts,Brix\n"), SPECTRA),
    "hundreds of settings with commas": ("gain,5\nmode,fast\n" * 200 + STATIONS, STATIONS),
    "logger": (
        "TOA5,plot,CR1000,2207,Std.32,CPU:a.CR1,612,Table1\n"
        + under_header(STATIONS, "TS,Deg C,mm\n,Avg,Tot\n"),
        STATIONS,
    ),
    "questions under names": (
        under_header(STATIONS, 'Who?,"How warm,\nin all?",How wet?\nQ1,Q2,Q3\n'),
        STATIONS,
    ),
    "mean under numbers": (SPECTRUM + "Mean,0.775\n", SPECTRUM),
    "summary under ids": (STATIONS + "\nMean,3.1,16\nSD,6.6,20\n\nSource: lab\n", STATIONS),
    "a total that is no sum": (SPECTRUM + "Total,9\n", SPECTRUM),
    "a count of rows": (SPECTRA + "Rows,3\n", SPECTRA),
    "a wide trailer": (SPECTRUM + "9,1,2,3\n", SPECTRUM),
    "sideways": (
        "nm,s1,s2,s3\n850,2.61,2.83,2.11\n852,2.62,2.84,2.14\n854,2.63,2.85,2.15\nfat,22.5,40.1,8.4",
        "nm,850,852,854,fat\ns1,2.61,2.62,2.63,22.5\ns2,2.83,2.84,2.85,40.1\ns3,2.11,2.14,2.15,8.4",
    ),
    "sideways with a row of words": (
        "Plots\nid,a,b,c,d\nkind,oak,elm,oak,oak\nh,1.5,2.5,3.5,4.5\nw,3,4,5,6\nd,1,2,2,1\nEND\n",
        "id,kind,h,w,d\na,oak,1.5,3,1\nb,elm,2.5,4,2\nc,oak,3.5,5,2\nd,oak,4.5,6,1\n",
    ),
}

# Nothing in these may be skipped or split.
WHOLE = {
    "a row with only its id": ("id,a,b\nS1,1,2\nS2,3,4\nS10,,\n", 3, 3),
    "a row with only its name": ("name,a,b\nAnn,1,2\nBo Li,3,4\nCy,,\n", 3, 3),
    "a last name with no values": (YEARS + "Milton Keynes,,\n", 4, 3),
    "a last id with a suffix": (STATIONS + "D4b,,\n", 5, 3),
    "a last row with only a remark": ("a,b,note\n1,2,\n3,4,\n,,sensor failed: no reading\n", 3, 3),
    "a column called #": ("#,a,b\n1,1.5,2\n2,2.5,3\n3,0.5,1\n", 3, 3),
    "levels that are units": ("size,unit,n\nm,kg,\nl,g,3\nm,kg,4\ns,g,5\n", 4, 3),
    "no dose in the first row": ("a,b\nnone,none\n5,20\n20,5\nnone,5\n", 4, 2),
    "a level called Average": ("grade,n\nAverage,1\nGood,2\nAverage,3\n", 3, 2),
    "numbered ids": ("id,n\n#1,1\n#2,2\n\n#3,3\n", 3, 2),
    "a long text in the last row": ("text,kind,n\nhi,a,1\nyo,b,2\nNote: see the rest,a,\n", 3, 3),
    "lists in a cell": ("id,drugs,n\n" + "1,a;b,2\n2,a;c,3\n" * 5, 10, 3),
    "inch marks": ('n,size\n1,5"\n2,6"\n3,5"\n', 3, 2),
    "a long last cell": ('n,text\n1,a\n2,a\n3,"' + "Note: a\n" * 3000 + 'Source: b"\n', 3, 2),
    "paragraphs": ("text,mood\n" + ('"' + "It was good; very good.\n\n" * 70 + '",up\n') * 4, 4, 2),
    "colours": ("colour,n\n#fff,1\n#a0a,2\n#000,3\n", 3, 2),
    "spreadsheet errors": ("a,b\n#N/A,1\n2,2\n3,4\n#DIV/0!,#N/A\n", 4, 2),
    "names": ("full name\nAnn Lee\nBo Li\nAnn Lee\n", 3, 1),
    "weights": ("weight\n12 kg\n13 kg\n12 kg\n", 3, 1),
    "addresses": ("address\n12 Main St\n4 High St\n12 Main St\n", 3, 1),
    "thousands": ("n\n1 234,5\n234,5\n12 000,5\n", 3, 1),
    "times": ("at\n2024-01-31 12:00\n2024-02-01 13:30\n", 2, 1),
    "written dates": ("on\nJan 31, 2024\nFeb 1, 2024\n", 2, 1),
    "reviews": ("review,stars\nIt was very good.,5\nI did not like it.,1\n", 2, 2),
    "reviews without numbers": ("text,mood\nIt was very good.,up\nI did not like it.,up\n", 2, 2),
    "a last cell of several lines": ('n,text\n1,a\n2,b\n3,"c\nSource: d\n"\n', 3, 2),
}

PROSE = [
    "Dear team,\n\nthe samples arrived today, and all are labelled.\nMore next week.\n\nRegards,\n"
    "The lab\n",
    "Notes\nThe pump was changed on 3 May.\nIt has run well since then.\nCall us if it stops.\n",
    "First, we dried the leaves.\nThen, we weighed them.\nLater, we ground them up.\n",
    "# Read me\n\nThis folder holds the data of the trial; see the paper\nfor how it was run.\n",
    "Hi Bob,\nThanks, see you on 3 May, at 10.\nBest,\nAnn\n",
    "A single line of text, with nothing more to it.",
]
