"""Results as lines of text, a Markdown table and a chart."""

from statistics import geometric_mean

from .workloads import HEADLINE

COLUMNS = {
    "Workload": 18,
    "oddsmith": 9,
    "Peer's time": 17,
    "Ratio": 7,
    "Target": 14,
    "Our gap": 7,
    "Peer's gap": 10,
    "Added memory": 12,
    "First call": 10,
    "Compiling": 9,
    "Fastest peer": 0,
}


def duration(seconds):
    if seconds is None:
        return ""
    for unit, scale in (("us", 1e6), ("ms", 1e3)):
        if seconds * scale < 999.5:
            return f"{seconds * scale:.3g} {unit}"
    return f"{seconds:.3g} s"


def is_met(row):
    return row["ours"]["accurate"] and row["ratio"] >= row["target"]


def cells(row, label):
    peer, ours = row["peer"], row.get("ours")
    over = "> " if peer["bound"] else ""
    settings = [f"{peer['name']} {peer['solver']}".strip()]
    settings += [f"tol {peer['tolerance']:g}"] if peer["tolerance"] else []
    settings += ["thread timeout"] if peer["thread_timeout"] else []
    found = {
        "Workload": row[label],
        "Peer's time": over + duration(peer["seconds"]) + (" (cached)" if peer["cached"] else ""),
        "Target": f"{row['target']:g}x",
        "Peer's gap": f"{peer['gap']:.0e}",
        "Fastest peer": ", ".join(settings),
    }
    if ours:
        verdict = "met" if is_met(row) else "missed" if ours["accurate"] else "inaccurate"
        memory = ours["added_bytes"]
        found |= {
            "oddsmith": duration(ours["seconds"]),
            "Ratio": f"{over}{row['ratio']:.1f}x",
            "Target": f"{found['Target']} {verdict}",
            "Our gap": f"{ours['gap']:.0e}",
            "Added memory": "" if memory is None else f"{memory / 1e6:.0f} MB",
            "First call": duration(ours["first_seconds"]),
            "Compiling": duration(ours.get("compiling_seconds")),
        }
    return [found.get(column, "") for column in COLUMNS]


def line(values):
    return " ".join(map(str.ljust, values, COLUMNS.values()))


def summary(rows):
    """The figures that span rows or stand outside the table."""
    rows = {row["name"]: row for row in rows if "ratio" in row}
    sentences = []
    if all(workload.name in rows for workload in HEADLINE):
        mean = geometric_mean(rows[workload.name]["ratio"] for workload in HEADLINE)
        sentences.append(f"The geometric mean of the first twelve ratios is {mean:.1f}x.")
    if "tall" in rows:
        fit, read = (rows["tall"]["ours"][key] for key in ("seconds", "read_seconds"))
        sentences.append(f"The tall fit takes {fit / read:.1f} reads of X ({duration(read)} each).")
    if rows:
        sentences.append(
            "The first call is in a new process and includes importing oddsmith; "
            "compiling is the same with an empty Numba cache."
        )
    return "\n".join(sentences)


def markdown(results):
    rows = results["rows"]
    table = [COLUMNS, ["---"] * len(COLUMNS), *(cells(row, "title") for row in rows)]
    versions = ", ".join(f"{name} {version}" for name, version in results["versions"].items())
    lines = [f"| {' | '.join(values)} |" for values in table]
    return "\n".join([*lines, "", summary(rows), f"Measured on {results['machine']}: {versions}."])


def draw_chart(results, path):
    from matplotlib.figure import Figure

    rows = [row for row in results["rows"] if "ratio" in row]
    ratios, places = [row["ratio"] for row in rows], range(len(rows))
    figure = Figure(figsize=(9, 1.2 + 0.28 * len(rows)), layout="constrained")
    axes = figure.subplots()
    colours = ["#2a6f97" if is_met(row) else "#d9822b" for row in rows]
    axes.barh(places, [ratio - 1 for ratio in ratios], left=1, height=0.7, color=colours)
    axes.scatter([row["target"] for row in rows], places, marker="|", color="black", zorder=3)
    for place, row in enumerate(rows):
        label = f"{'> ' if row['peer']['bound'] else ''}{row['ratio']:.1f}x"
        anchor = max(row["ratio"], row["target"]), place
        axes.annotate(label, anchor, (5, 0), textcoords="offset points", va="center")
    axes.set_xscale("log")
    axes.set_xlim(min(1, 0.8 * min(ratios)), 2 * max(*ratios, *(row["target"] for row in rows)))
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.tick_params(axis="x", which="minor", labelbottom=False)
    axes.set_xlabel("Fastest peer's time over ours (tick: target; orange: missed)")
    axes.set_yticks(places, [row["title"] for row in rows])
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=150)
