"""Draws Terraform expressions from a grammar of every operator and function that nodesmith knows.

In a rule, `<kind>` stands for an expression of that kind. Now and then one of another kind takes
its place, so that conversions and failures come up too.
"""

import json
import random
import re

WRONG_KIND = 0.06
HEREDOC = 0.06
SCRIPT = "#!/bin/bash\n\techo " + "a long  line " * 9 + '"é" \n'
TEXTS = [
    *["", "a", "b", "B", "ab", "a,b", "b,a,a", "10", "9", "1", "0", "1.30", "true", "false"],
    *[" a ", "a\n", "a\r\n", "a\n\nb\n\n", " a\nb", "<é&ß>", "a/b/../c.sh", "/a/", "YQ==", "a b"],
    *["word " * 20 + "end", SCRIPT],
]
DOCUMENTS = [
    *['{"b": 1.50, "a": [true, null]}', "[]", "{}", '""', "null", "[1, ", '"a"', "1e2", "a"],
    *["b: yes\na: [1, x]\n", "- 010\n- y\n- 0x1F\n- '010'\n", "a: 2001-01-01", "a: ~", ""],
]
LEAVES = {
    "string": [json.dumps(text) for text in TEXTS],
    "number": [
        "0",
        "1",
        "2",
        "3",
        "-1",
        "9",
        "10",
        "1.30",
        "0.5",
        "0.1",
        "2.0",
        "1e3",
        "1000000",
        "007",
        "9007199254740993",
    ],
    "index": ["0", "0", "1", "1", "2", "3", "-1"],
    "bool": ["true", "false"],
    "key": ['"a"', '"b"', '"B"', '"10"', '"9"'],
    "document": [json.dumps(text) for text in DOCUMENTS],
    "list": ["[]", '["b", "a", "b"]', "[10, 9, 1.30]", '["a", 1, true]', '["", null, "a"]'],
    "map": ["{}", '{ b = "x", a = "y" }', "{ b = 1, a = 2, B = 3 }", '{ a = 1, b = "x" }'],
    "objects": ["[]", '[{ a = "y", b = 2 }, { a = "x", b = 10 }]', "[{ a = 1 }, { a = true }]"],
    "null": ["null", "tostring(null)", "local.group.missing", "local.group.none"],
}
RULES = {
    "string": r"""
        "x${<scalar>}"
        "${<scalar>}${<scalar>}"
        "${<any>}"
        " a \n ${~ <scalar> ~} \n b"
        "%{ if <bool> }a%{ else }${<scalar>}%{ endif }"
        "a %{~ if <bool> ~} b %{~ endif ~} c"
        "%{ for k, v in <collection> }${k}=${v};%{ endfor }"
        "$${a}%%{b}${<scalar>}"
        tostring(<scalar>)
        lower(<string>)
        upper(<string>)
        trimspace(<string>)
        chomp(<string>)
        indent(<index>, <string>)
        replace(<string>, <string>, <string>)
        replace(<string>, "\n\n", "-")
        trim(<string>, <string>)
        trimprefix(<string>, <string>)
        trimsuffix(<string>, <string>)
        substr(<string>, <index>, <index>)
        join(<string>, <list>)
        join("-", <list>, <list>)
        format("%s-%d%%", <scalar>, <number>)
        format("%v", <any>)
        format("%q", <scalar>)
        format(<string>, <scalar>)
        jsonencode(<any>)
        yamlencode(<collection>)
        yamlencode({ b = <any>, a = [<any>, { c = <string> }] })
        base64encode(<string>)
        base64decode(<string>)
        base64decode(base64encode(<string>))
        dirname(<string>)
        basename(<string>)
        templatefile("sample.tftpl", { items = <collection> })
        templatestring(local.template, { item = <scalar> })
        file("sample.tftpl")
        filebase64("sample.tftpl")
        coalesce(<scalar>, <scalar>)
        nonsensitive(sensitive(<string>))
    """,
    "number": """
        (<number> + <number>)
        (<number> - <number>)
        (<number> * <number>)
        (<number> / <number>)
        (<number> % <number>)
        (<number> - <number> * <number> + <number>)
        (-(<number>))
        length(<collection>)
        length(<string>)
        tonumber(<scalar>)
        min(<number>, <number>)
        max(<list>...)
    """,
    "bool": """
        (<any> == <any>)
        (<list> == <list>)
        (<list> != [])
        (<map> == {})
        (<scalar> != <scalar>)
        ([for x in [<any>] : x == (<bool> ? x : <any>)][0])
        ([for x in [<list>] : x == tolist(x)][0])
        ([for x in [<list>] : x == [for y in x : y]][0])
        ([for x in [<map>] : x == tomap(x)][0])
        (<number> < <number>)
        (<number> <= <number>)
        (<number> > <number>)
        (<number> >= <number>)
        (<bool> && <bool>)
        (<bool> || <bool>)
        (<bool> || <bool> && <number> > 1 == <bool>)
        (!<bool>)
        can(<any>)
        tobool(<scalar>)
        contains(<list>, <scalar>)
        anytrue([<bool>, <bool>])
        alltrue([<bool>, <scalar>])
        startswith(<string>, <string>)
        endswith(<string>, <string>)
        strcontains(<string>, <string>)
        fileexists("sample.tftpl")
    """,
    "list": """
        [<scalar>, <scalar>]
        [<string>, <string>, <string>]
        [<any>]
        tolist(<list>)
        toset(<list>)
        sort(<list>)
        distinct(<list>)
        compact(<list>)
        concat(<list>, <list>)
        flatten([<list>, [<any>]])
        slice(<list>, <index>, <index>)
        coalescelist(<list>, <list>)
        keys(<map>)
        values(<map>)
        split(<string>, <string>)
        regexall("[a-z]+", <string>)
        formatlist("%s=%v", <list>, <any>)
        [for v in <collection> : v]
        [for k, v in <collection> : "${k}=${v}"]
        [for k, v in <collection> : k if v != <scalar>]
        (<any>)[*]
        (<objects>)[*].a
        (<objects>).*.a
    """,
    "map": """
        { b = <scalar>, a = <scalar> }
        { a = <any>, (<key>) = <any> }
        tomap(<map>)
        merge(<map>, <map>)
        merge(<objects>...)
        zipmap(<list>, <list>)
        { for k, v in <collection> : k => v }
        { for k, v in <collection> : v => k }
        { for k, v in <collection> : v => k... }
    """,
    "objects": """
        [<map>, <map>]
        [{ a = <scalar>, b = <list> }, { a = <scalar>, b = <list> }]
        tolist(<objects>)
        toset(<objects>)
        distinct(<objects>)
        concat(<objects>, <objects>)
    """,
    "part": """
        (<list>)[<index>]
        (<map>)[<key>]
        (<map>).a
        (<objects>).*.a[0]
        (<objects>)[*].b[0]
        element(<list>, <index>)
        one(<list>)
        lookup(<map>, <key>, <any>)
        lookup(<map>, <key>)
        coalesce(<any>, <any>)
        jsondecode(<document>)
        jsondecode(jsonencode(<any>))
        yamldecode(<document>)
        yamldecode(yamlencode(<collection>))
    """,
}
RULES_OF_EVERY_KIND = ["(<bool> ? <same> : <same>)", "try(<same>, <same>)", "try(<part>, <same>)"]
MIXTURES = {
    "scalar": ["string"] * 4 + ["number"] * 3 + ["bool", "bool", "null", "part"],
    "collection": ["list", "list", "map", "map", "objects"],
    "any": ["scalar", "scalar", "collection", "collection", "part"],
}

HEREDOC_LINES = [
    *[
        "a",
        "b ",
        "",
        "${1.50}",
        "c ${~ 1 ~} d",
        "${2 ~}",
        "${~ 3}",
        "$${e}",
        "%{ if true }f%{ endif }",
    ],
    "%{ for x in [2, 1] ~}<line>- ${x}<line>%{ endfor ~}",
    "%{~ if false ~}<line>g<line>%{~ else ~}<line>h<line>%{~ endif ~}",
    "%{ if true }<line>i<line>%{ endif }",
]

OBJECT = "object({ a = string, b = optional(number, 1.50), c = optional(list(string), [1]) })"
# Each type comes with the kind of expression that a variable of that type is, and some values.
VARIABLES = [
    ("string", "string", ["1.30", "true", '"a"', "null"]),
    ("number", "number", ['"58"', "1.30", "null"]),
    ("bool", "bool", ['"true"', "false"]),
    ("any", "list", ['["b", 1]']),
    ("list(string)", "list", ["[]", "[10, 9, true]", "null"]),
    ("list(number)", "list", ['["10", 9]', "[]"]),
    ("list(any)", "list", ['[1, "a"]', "[2, 1]", "[]"]),
    ("set(string)", "list", ['["b", 10, 9, "b"]', "[]"]),
    ("set(number)", "list", ['[10, "9", 9]']),
    ("tuple([string, number])", "list", ['[1, "2"]']),
    ("map(string)", "map", ["{ b = 1, a = true }", "{}", "null"]),
    ("map(number)", "map", ['{ b = "1", a = 2 }']),
    ("map(any)", "map", ['{ b = 1, a = "x" }', '{ b = { a = 1 }, a = { b = "x" } }']),
    ("map(list(string))", "map", ["{ b = [1], a = [] }"]),
    (OBJECT, "map", ["{ a = 1 }", '{ a = "x", b = null, c = [] }', "null"]),
    (f"object({{ a = optional({OBJECT}, {{ a = 2 }}), b = optional(bool) }})", "map", ["{}"]),
    (f"list({OBJECT})", "objects", ['[{ a = 2, b = "3" }, { a = 1 }]', "[]"]),
    (f"set({OBJECT})", "objects", ['[{ a = "y" }, { a = "x", b = 9 }, { a = "x", b = 10 }]']),
    ("list(object({ a = any }))", "objects", ['[{ a = 1 }, { a = "x" }]']),
]


class Grammar:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.leaves = {kind: list(leaves) for kind, leaves in LEAVES.items()}

    def add_reference(self, kind: str, reference: str) -> None:
        self.leaves[kind].append(reference)

    def draw_heredoc(self) -> str:
        def start_line(_) -> str:
            return "\n" + " " * self.random.choice([0, 2, 2, 2, 4, 4, 4, 5])

        lines = "<line>".join(self.random.choices(HEREDOC_LINES, k=3))
        opening = self.random.choice(["<<-EOT", "<<-EOT", "<<-EOT", "<<EOT"])
        return re.sub("<line>", start_line, f"({opening}<line>{lines}\nEOT\n)")

    def draw(self, kind: str, depth: int) -> str:
        """An expression that is most likely of this kind, with rules at most `depth` deep."""
        if self.random.random() < WRONG_KIND:
            kind = "any"
        while kind in MIXTURES:
            kind = self.random.choice(MIXTURES[kind])

        if kind == "string" and self.random.random() < HEREDOC:
            return self.draw_heredoc()
        if kind in self.leaves and (kind not in RULES or depth <= 0):
            return self.random.choice(self.leaves[kind])

        rules = [line.strip() for line in RULES[kind].strip().splitlines()]
        if depth > 0 and self.random.random() < 0.2:
            rules = RULES_OF_EVERY_KIND
        rule = self.random.choice(rules).replace("<same>", f"<{kind}>")
        return re.sub(r"<([a-z]+)>", lambda hole: self.draw_inside(hole[1], depth), rule)

    def draw_inside(self, kind: str, depth: int) -> str:
        return self.draw(kind, self.random.randrange(depth) if depth > 0 else 0)
