"""Names that mean something to HTML, XML, TeX or matplotlib."""

SCRIPT = "<script>alert(1)</script>"
FORMULA = "$x^2$"
PRIVATE = "_private"
JAPANESE = "価格（円）"
BELL = "ring\x07ring"
REVERSING = "left\u202eright"
LONG = "start_" + "of_a_long_name_" * 12 + "end"
