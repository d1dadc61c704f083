# Turns the rows of CLI_OPTIONS, one a line, into a man page's paragraphs.
/^ *$/d
s/" "//g
s/-/\\-/g
s/^ *0, /.TP\n/
s/^ *'(.)', /.TP\n\\fB\\-\1\\fR, /
s/"([^"]*)", "([^"]*)", /\\fB\\-\\-\1\\fI \2\\fR\n/
s/"([^"]*)", [^"]*, /\\fB\\-\\-\1\\fR\n/
s/\n"(.)(.*)" *$/\n\U\1\E\2./
s/\.\.\.\.$/.../
