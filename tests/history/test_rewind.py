"""Upstream's commits get a fix past a stop only where they show what the fork's code is."""

import pytest

from support.cli import backport
from support.git import Repo
from support.merges import edited, text


class Carried:
    """The fork leaves at `start` and commits `own`. Upstream commits each of `later`, and then `fix`."""

    def __init__(self, folder, start, later, fix, own=None):
        self.upstream = Repo(folder / "upstream", start)
        self.fork = self.upstream.clone(folder / "fork")
        self.later = [self.upstream.commit(files, "Work on") for files in later]
        self.fix = self.upstream.commit(fix, "Repair it")
        self.fork.commit(own or {"NOTES": "Ours\n"})
        self.result = self.run("apply", "--no-verify")

    def run(self, command, *options):
        return backport(command, self.fix, "--from", self.upstream, "-C", self.fork, "--json", *options).result

    def assert_wrote(self, files, rule):
        assert self.result["status"] == "applied", self.result["problems"]
        assert {path: (self.fork.path / path).read_bytes().decode() for path in files} == files
        assert (self.result["method"], self.result["needs_review"]) == ("resolved", True)
        assert self.later[0][:10] in self.note(rule)

    def assert_stopped(self):
        assert self.result["status"] in ("conflict", "needs-prerequisite", "broken")

    def note(self, rule):
        return next(hunk["note"] for hunk in self.result["hunks"] if hunk["rule"] == rule)


def in_one_file(folder, start, later, fixed, own=None, path="ops.py"):
    return Carried(folder, {path: start}, [{path: later}], {path: fixed}, own and {path: own})


SHIP = text("""
    def ship(order):
        weights = [item.weight for item in order.items]
        order.log(max(weights) if weights else 0)
        return order.send()
""")
LOG = "    order.log(max(weights) if weights else 0)\n"
NEWER_LOG = "    order.log(max(weights, default=0))\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_removed_code_of_which_the_fork_has_upstreams_older_text(tmp_path, ending):
    fixed = edited(SHIP, LOG, "")
    carried = in_one_file(tmp_path, SHIP, edited(SHIP, LOG, NEWER_LOG), fixed, SHIP.replace("\n", ending))
    carried.assert_wrote({"ops.py": fixed.replace("\n", ending)}, "older-text")
    assert carried.run("status")["status"] == "present"


@pytest.mark.parametrize(
    "own", [("else 0", "else order.tare"), ("else 0)", "else 0)  # Our auditors read this.")], ids=["code", "comment"]
)
def test_the_forks_own_work_is_not_removed(tmp_path, own):
    in_one_file(
        tmp_path, SHIP, edited(SHIP, LOG, NEWER_LOG), edited(SHIP, LOG, ""), edited(SHIP, *own)
    ).assert_stopped()


def test_a_fork_that_took_upstreams_change_back_meant_its_text(tmp_path):
    newer = edited(SHIP, LOG, NEWER_LOG)
    start, later = {"ops.py": SHIP}, {"ops.py": newer}
    upstream = Repo(tmp_path / "upstream", start)
    upstream.commit(later)
    fork = upstream.clone(tmp_path / "fork")
    upstream.commit({"README.md": "Ships\n"})
    fix = upstream.commit({"ops.py": edited(SHIP, LOG, "")})
    fork.commit(start)
    assert backport("status", fix, "--from", upstream, "-C", fork, "--json").result["status"] == "conflict"


def test_older_text_with_a_statement_that_upstream_moved_and_still_runs(tmp_path):
    block = "    if order.is_heavy:\n        order.book_freight_carrier()\n        order.warn()\n"
    start = edited(SHIP, LOG, block)
    hook = "\n\ndef prepare(order):\n    order.book_freight_carrier()\n"
    later = edited(start, "        order.book_freight_carrier()\n", "") + hook
    in_one_file(tmp_path, start, later, edited(SHIP, LOG, "") + hook).assert_stopped()


def test_older_text_under_a_condition_that_upstream_dropped(tmp_path):
    start = edited(SHIP, LOG, "    if order.is_mixed:\n        order.check()\n    " + LOG)
    in_one_file(tmp_path, start, edited(SHIP, LOG, NEWER_LOG), edited(SHIP, LOG, "")).assert_stopped()


def test_older_text_with_a_term_for_a_feature_that_the_fork_still_has(tmp_path):
    pool = "def pool(rows, spare{}):\n    size = rows + {}\n    return size\n".format
    shard = "\n\ndef shard(rows, shards):\n    return rows // shards\n"
    start = "shards = 4\n\n\n" + pool("", "2 * shards * spare") + shard
    in_one_file(tmp_path, start, pool("", "2 * spare"), pool("", "padding(rows)")).assert_stopped()


@pytest.mark.parametrize(("path", "line"), [("ops.py", 'LEAST = "{}"\n'), ("needs.txt", "codec>={}\n")])
def test_a_version_that_upstream_raised_twice(tmp_path, path, line):
    versions = [line.format(version) for version in ("1.2", "1.3", "1.4")]
    in_one_file(tmp_path / "older", *versions, path=path).assert_wrote({path: versions[2]}, "older-text")
    in_one_file(tmp_path / "own", *versions, line.format("1.9"), path).assert_stopped()


def test_a_deleted_file_of_which_the_fork_has_an_older_version(tmp_path):
    history = {"ops.py": SHIP, "main.py": "run()\n"}, [{"ops.py": edited(SHIP, LOG, NEWER_LOG)}], {"ops.py": None}
    carried = Carried(tmp_path / "older", *history)
    carried.assert_wrote({}, "older-text")
    assert not (carried.fork.path / "ops.py").exists()
    Carried(tmp_path / "own", *history, {"ops.py": SHIP + "LIMIT = 3\n"}).assert_stopped()


PARCEL = "def parcel_cost(parcel):\n    return parcel.grams * parcel.zone.tariff\n"
PALLET = "def pallet_charge(pallet, dock):\n    slots = dock.free_slots()\n    return pallet.layers / slots\n"
PARCEL_FIX = ("parcel.grams *", "max(parcel.grams, 1) *")
PALLET_FIX = ("/ slots", "/ max(slots, 1)")
BOTH = f"{PARCEL}\n\n{PALLET}"


def test_a_hunk_in_a_newer_function_is_left_out_by_name_and_stays_named(tmp_path):
    carried = in_one_file(tmp_path, PARCEL, BOTH, edited(BOTH, *PARCEL_FIX, *PALLET_FIX))
    carried.assert_wrote({"ops.py": edited(PARCEL, *PARCEL_FIX)}, "left-out")
    assert "`pallet_charge`" in carried.note("left-out")
    assert not carried.result["partial"]
    later = carried.run("status")
    assert (later["status"], "`pallet_charge`" in later["reason"]) == ("present", True)


def test_an_import_for_the_hunk_is_left_out_with_it(tmp_path):
    fixed = "from docks import at_least_one\n\n\n" + edited(BOTH, *PARCEL_FIX, "/ slots", "/ at_least_one(slots)")
    carried = in_one_file(tmp_path, PARCEL, BOTH, fixed)
    assert carried.result["status"] == "applied"
    assert (carried.fork.path / "ops.py").read_text().strip() == edited(PARCEL, *PARCEL_FIX).strip()


def test_the_hunks_of_a_newer_file_are_left_out(tmp_path):
    fix = {"ops.py": edited(PARCEL, *PARCEL_FIX), "pallets.py": edited(PALLET, *PALLET_FIX)}
    carried = Carried(tmp_path, {"ops.py": PARCEL}, [{"pallets.py": PALLET}], fix)
    carried.assert_wrote({"ops.py": fix["ops.py"]}, "left-out")
    assert not (carried.fork.path / "pallets.py").exists()


INLINE = "\n\ndef invoice(pallet, dock):\n    slots = dock.free_slots()\n    return 5 + pallet.layers / slots\n"
CALLER = "\n\ndef invoice(pallet, dock):\n    return 5 + pallet_charge(pallet, dock)\n"
REWORDED = "\n\ndef invoice(load, bay):\n    room = bay.left\n    share = load.height / room\n    return share\n"
NOT_NEW = {
    "extracted": ({"ops.py": PARCEL + INLINE}, {"ops.py": BOTH + CALLER}, None),
    "rewritten": ({"ops.py": PARCEL + REWORDED}, {"ops.py": BOTH}, None),
    "from another file": ({"ops.py": PARCEL, "bill.py": INLINE}, {"ops.py": BOTH, "bill.py": CALLER}, None),
    "picked into another file": ({"ops.py": PARCEL}, {"ops.py": BOTH}, {"bill.py": INLINE}),
    "deleted by the fork": ({"ops.py": BOTH}, {"README.md": "Costs\n", "ops.py": BOTH}, {"ops.py": PARCEL}),
}


@pytest.mark.parametrize(("start", "later", "own"), NOT_NEW.values(), ids=NOT_NEW)
def test_code_that_the_fork_may_have_is_not_left_out(tmp_path, start, later, own):
    fix = {"ops.py": edited(later["ops.py"], *PARCEL_FIX, *PALLET_FIX)}
    carried = Carried(tmp_path, start, [later], fix, own)
    assert "left-out" not in {hunk["rule"] for hunk in carried.result["hunks"]}
    written = "".join(path.read_text() for path in carried.fork.path.glob("*.py"))
    assert carried.result["status"] != "applied" or PALLET_FIX[1] in written


def test_a_workaround_that_the_fix_widens_is_not_left_out(tmp_path):
    later = PARCEL + "\n\ndef guard(pallet):\n    if pallet.is_cold and pallet.is_tall:\n        pallet.strap()\n"
    in_one_file(tmp_path, PARCEL, later, edited(later, *PARCEL_FIX, "pallet.is_cold and ", "")).assert_stopped()


def test_a_fix_is_not_applied_by_its_helpers_alone(tmp_path):
    helper = "def at_least_one(count):\n    return max(count, 1)\n\n\n"
    carried = in_one_file(tmp_path, PARCEL, BOTH, helper + edited(BOTH, "/ slots", "/ at_least_one(slots)"))
    assert carried.result["status"] != "applied"


def test_a_newer_check_that_the_fix_ties_to_its_other_lines_is_carried(tmp_path):
    start = "def width(text):\n    cells = int(text)\n    return Grid(cells)\n"
    later = edited(start, "    return", "    if cells < SMALLEST_ALLOWED_WIDTH:\n        refuse(text)\n    return")
    fixed = edited(later, "cells = int(text)", "cells, rest = divmod(int(text), 8)", "if cells", "if rest or cells")
    head = "from grids import SMALLEST_ALLOWED_WIDTH, Grid, refuse\n\n\n"
    in_one_file(tmp_path, head + start, head + later, head + fixed).assert_wrote({"ops.py": head + fixed}, "newer-code")


UNITS = "def to_grams(ounces):\n    return ounces * 28\n"
SCALE = "import units\n\n\ndef weigh(load):\n    return load.ounces\n"


def test_a_function_that_upstream_only_renamed_keeps_the_forks_name(tmp_path):
    start, fix = {"units.py": UNITS, "ops.py": SCALE}, edited(SCALE, "load.ounces", "units.as_metric(load.ounces)")
    renamed = edited(UNITS, "to_grams", "as_metric")
    carried = Carried(tmp_path / "renamed", start, [{"units.py": renamed}], {"ops.py": fix})
    carried.assert_wrote({"ops.py": edited(fix, "as_metric", "to_grams")}, "former-name")
    changed_too = edited(renamed, "* 28", "* 0.028")
    Carried(tmp_path / "changed", start, [{"units.py": changed_too}], {"ops.py": fix}).assert_stopped()


def test_a_module_that_upstream_renamed_keeps_the_forks_name(tmp_path):
    start = {"shop/__init__.py": "", "shop/units.py": UNITS, "shop/ops.py": "def weigh(load):\n    return load\n"}
    fix = "from shop.metric import to_grams\n\n\ndef weigh(load):\n    return to_grams(load)\n"
    carried = Carried(tmp_path, start, [{"shop/units.py": None, "shop/metric.py": UNITS}], {"shop/ops.py": fix})
    carried.assert_wrote({"shop/ops.py": edited(fix, "shop.metric", "shop.units")}, "former-name")


def test_two_files_that_upstream_split_from_one_both_land_in_it(tmp_path):
    rest = "".join(f"def step_{number}(order):\n    return order.stage({number})\n\n\n" for number in range(9))
    rates, limits = (
        "".join(f"register_{kind}({zone!r}, {number})\n" for number, zone in enumerate(["north", "east", "south"]))
        for kind in ("rate", "limit")
    )
    head = "from tables import register_limit, register_rate\n\n\n"
    later = {"ops.py": rest, "rates.py": head + rates, "limits.py": head + limits}
    fix = {"rates.py": head + edited(rates, "1)", "7)"), "limits.py": head + edited(limits, "1)", "8)")}
    carried = Carried(tmp_path, {"ops.py": head + rest + rates + "\n" + limits}, [later], fix)
    expected = head + rest + edited(rates, "1)", "7)") + "\n" + edited(limits, "1)", "8)")
    carried.assert_wrote({"ops.py": expected}, "former-file")


GRAPHS = "from modes import Mode\n\n\nclass Builder(Base):\n{}\n    def build(self):\n        return self.rows\n".format
MODES = {"modes.py": "class Mode:\n    NEVER, SINGLE, BATCHED = range(3)\n"}


def test_older_text_stays_if_the_fix_passes_on_a_constant_that_only_the_newer_text_chose(tmp_path):
    support = "    graph_support = Mode.{}\n".format
    method = "    def support(self):\n        return Mode.BATCHED if self.fast else Mode.NEVER\n"
    start = {**MODES, "ops.py": GRAPHS(support("SINGLE")), "main.py": "builder.support()\n"}
    Carried(tmp_path, start, [{"ops.py": GRAPHS(support("BATCHED"))}], {"ops.py": GRAPHS(method)}).assert_stopped()


@pytest.mark.parametrize("fork_calls_it", [True, False])
def test_older_text_gives_way_to_a_new_method_only_if_the_fork_calls_that(tmp_path, fork_calls_it):
    carrier = "class Carrier(Base):\n    name = 'road'\n"
    caller = {"main.py": "print(carrier.heaviest_weight())\n"}
    start = {"ops.py": SHIP, "carrier.py": carrier, **(caller if fork_calls_it else {})}
    later = {"ops.py": edited(SHIP, LOG, NEWER_LOG), **caller}
    fix = {
        "ops.py": edited(SHIP, LOG, ""),
        "carrier.py": carrier + "\n    def heaviest_weight(self):\n        return 9\n",
    }
    assert (Carried(tmp_path, start, [later], fix).result["status"] == "applied") == fork_calls_it


def test_code_that_upstream_deleted_is_no_older_text_of_what_later_took_its_place(tmp_path):
    table = "def register(ops):\n    ops.add('norm', norm)\n{}    ops.add('rope', rope)\n".format
    later = [{"ops.py": table("")}, {"ops.py": table("    ops.add('block_quant', block_quant)\n")}]
    start = {"ops.py": table("    ops.add('packed_quant', packed_quant)\n")}
    carried = Carried(tmp_path, start, later, {"ops.py": table("")})
    assert "packed_quant" in (carried.fork.path / "ops.py").read_text()


def test_a_conditional_around_code_that_the_fork_lacks_is_not_put_around_other_code(tmp_path):
    header = "#ifndef OPS_H\nvoid norm(int rows);\n\n{}void rope(int positions);\n#endif\n".format
    quant = "void quantize_blocks(float scale);\n"
    start, later = {"ops.h": header("")}, {"ops.h": header(f"{quant}\n")}
    carried = Carried(tmp_path, start, [later], {"ops.h": header(f"#ifndef SMALL_BUILD\n{quant}#endif\n\n")})
    assert carried.result["status"] != "applied"
    assert (carried.fork.path / "ops.h").read_text() == header("")


LOADING = text("""
    def load(truck, crates):
        room = truck.volume
        truck.weigh(crates)
        if room <= 0:
            room = truck.trailer_volume
        truck.fill(crates, room)
        return truck
""")
FIRST_LINE = "    room = truck.volume\n"
LAST_LINE_FIX = ("return truck\n", "return truck.sealed()\n")


def with_newer_lines(folder, lines, *fix):
    """Upstream adds lines to a function that the fork has, and then the fix makes these replacements."""
    later = edited(LOADING, FIRST_LINE, FIRST_LINE + lines)
    return in_one_file(folder, LOADING, later, edited(later, *fix))


def test_a_hunk_that_sets_what_a_later_hunk_depends_on_is_not_left_out(tmp_path):
    newer = ("    if truck.is_refrigerated:\n        room = truck.cooled_section(crates)\n", "(crates)\n    truck.w")
    fix = (*newer, "(crates) - truck.ice\n    truck.w")
    under_its_test = ("        room = truck.tr", "        truck.wait()\n        room = truck.tr")
    with_newer_lines(tmp_path / "tested", *fix, *under_its_test).assert_stopped()
    with_newer_lines(tmp_path / "read", *fix, "fill(crates, room)", "fill(crates, room + 1)").assert_stopped()
    unrelated = with_newer_lines(tmp_path / "unrelated", *fix, *LAST_LINE_FIX)
    unrelated.assert_wrote({"ops.py": edited(LOADING, *LAST_LINE_FIX)}, "left-out")


@pytest.mark.parametrize(
    ("table", "longer"), [('{"milk": 4}', '{"milk": 4, "fish": 0}'), ('["milk"]', '["fish", "milk"]')]
)
def test_new_entries_of_a_newer_table_are_not_left_out(tmp_path, table, longer):
    newer = f"    if truck.is_refrigerated:\n        truck.temperatures.update({table})\n"
    with_newer_lines(tmp_path / "longer", newer, table, longer, *LAST_LINE_FIX).assert_stopped()
    corrected = with_newer_lines(tmp_path / "corrected", newer, "milk", "cream", *LAST_LINE_FIX)
    corrected.assert_wrote({"ops.py": edited(LOADING, *LAST_LINE_FIX)}, "left-out")


def test_lines_that_replace_a_newer_statement_together_are_not_carried_in_part(tmp_path):
    newer = "    del truck.front_straps, truck.rear_straps\n"
    both = "    truck.front_straps = truck.front_ropes\n    truck.rear_straps = truck.rear_ropes\n"
    with_newer_lines(tmp_path, newer, newer, both, *LAST_LINE_FIX).assert_stopped()


@pytest.mark.parametrize(("attribute", "is_newer"), [("gross", True), ("tare", False)])
def test_older_text_stays_if_the_fix_uses_an_attribute_that_came_with_the_newer_text(tmp_path, attribute, is_newer):
    ticket = "class Ticket:\n    def __init__(self, grams):\n        self.tare = 5\n        self.weight = grams\n"
    bill = "def bill(ticket, rate):\n    amount = ticket.weight\n    return amount * rate\n"
    start = {"ticket.py": ticket, "bill.py": bill, "report.py": "class Report:\n    gross: int = 0\n"}
    split = edited(ticket, "self.weight = grams", "self.net = grams\n        self.gross = grams + 5")
    later = {"ticket.py": split, "bill.py": edited(bill, ".weight", ".net")}
    fix = {"bill.py": edited(bill, ".weight", f".{attribute}")}
    carried = Carried(tmp_path, start, [later], fix)
    carried.assert_stopped() if is_newer else carried.assert_wrote(fix, "older-text")


@pytest.mark.parametrize(
    ("start", "later", "fixed"),
    [
        ('MODES = ["road"]\n', 'MODES = ["road", "by_ship"]\n', 'MODES = ["road", "sea"]\n'),
        ("send(order)\n", "send(order, **options)\n", "send(order, urgent)\n"),
    ],
)
def test_a_fix_that_only_corrects_a_newer_addition_does_not_add_it(tmp_path, start, later, fixed):
    head = "from post import options, order, send, urgent\n\n"
    in_one_file(tmp_path, head + start, head + later, head + fixed).assert_stopped()


CARRIER = text("""
    class {}:
        def prepare(self, order):
            self.labels = order.print_labels()
            self.route = order.plan_route(self.labels)

        def run(self, order):
            order.hand_over(self.labels, self.route)
            return order.tracking_number
""").format


@pytest.mark.parametrize(("name", "is_the_same"), [("Courier", True), ("Drone", False)])
def test_a_fix_to_a_split_off_file_does_not_land_in_a_class_that_only_looks_alike(tmp_path, name, is_the_same):
    rest = "".join(f"def step_{number}(order):\n    return order.stage({number})\n\n\n" for number in range(19))
    courier, edit = CARRIER("Courier"), ("self.route)\n", "self.route, signed=True)\n")
    start = {"ops.py": rest + courier}
    split = {"ops.py": rest, "drone.py": CARRIER(name)} | ({} if is_the_same else {"courier.py": courier})
    carried = Carried(tmp_path, start, [split], {"drone.py": edited(CARRIER(name), *edit)})
    if is_the_same:
        assert (carried.fork.path / "ops.py").read_text() == rest + edited(courier, *edit)
    else:
        assert (carried.fork.path / "ops.py").read_text() == start["ops.py"]
        carried.assert_stopped()


def test_older_text_stays_if_it_only_finishes_a_calculation_that_upstream_dropped(tmp_path):
    sheet = "def last_sheet(labels, per_sheet):\n    labels.sort()\n{}    return printer.feed(filled)\n".format
    head = "from office import printer\n\n\n"
    start = sheet("    filled = len(labels) % per_sheet\n    filled = printer.pick(filled == 0, per_sheet, filled)\n")
    later = sheet("    filled = printer.pick(labels == 0, 1, labels)\n")
    in_one_file(tmp_path, head + start, head + later, head + sheet("    filled = printer.ONE\n")).assert_stopped()


@pytest.mark.parametrize("path", ["examples/costs.py", "benchmarks/costs.py"])
def test_a_fix_is_not_applied_by_its_examples_alone(tmp_path, path):
    fix = {path: edited(PARCEL, *PARCEL_FIX), "pallets.py": edited(PALLET, *PALLET_FIX)}
    assert Carried(tmp_path, {path: PARCEL}, [{"pallets.py": PALLET}], fix).result["status"] != "applied"
