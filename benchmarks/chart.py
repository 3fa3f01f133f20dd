"""Draws the ratios to other programs: `python -m benchmarks.chart < results.json > chart.svg`."""

import json
import math
import sys
from html import escape

PEERS = {
    "kdeconnect": "KDE Connect",
    "copyq": "CopyQ",
    "rsync": "rsync",
    "syncthing": "Syncthing",
    "wormhole": "magic-wormhole",
    "aiortc": "bare aiortc",
}
WIDTH, LINE, EVEN_X, PIXELS_PER_DOUBLING = 860, 22, 680, 50
WINS, LOSES = "#2a7f62", "#c0563b"


def bars(rows):
    for row in rows:
        peers = {name: it for name, it in row.get("figures", {}).items() if name in PEERS}
        if not peers or row["required"] == "no target" or row["statistic"] != "median":
            continue
        work, ours = row["work"], row["figures"]["ours"]
        if peers.keys() == {"kdeconnect", "copyq"}:  # It takes both to do what UniClip does.
            yield f"{work} / KDE Connect + CopyQ", ours / sum(peers.values())
        else:
            yield from ((f"{work} / {PEERS[name]}", ours / it) for name, it in peers.items())


def draw(ratios):
    height = (len(ratios) + 2) * LINE
    yield f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"'
    yield ' font-family="sans-serif" font-size="13"><rect width="100%" height="100%" fill="white"/>'
    yield '<text x="10" y="18" font-weight="bold">UniClip as a multiple of the other program'
    yield " (log scale; left is better)</text>"
    for number, (label, ratio) in enumerate(ratios):
        y, length = (number + 1.5) * LINE, math.log2(ratio) * PIXELS_PER_DOUBLING
        x, colour = EVEN_X + min(0, length), WINS if ratio <= 1 else LOSES
        yield f'<text x="10" y="{y + 13}">{escape(label)}</text>'
        yield f'<rect x="{x:.0f}" y="{y}" width="{abs(length):.0f}" height="17" fill="{colour}"/>'
        yield f'<text x="{EVEN_X + max(0, length) + 6:.0f}" y="{y + 13}">{ratio:.2f}×</text>'
    yield f'<path d="M{EVEN_X} {LINE + 6}V{height - 8}" stroke="black"/></svg>'


if __name__ == "__main__":
    print("\n".join(draw(list(bars(json.load(sys.stdin)["rows"])))))
