module flboutputsplit

go 1.19
