"""A result as one HTML file that needs no network."""

from base64 import b64encode
from collections.abc import Iterator
from functools import cache
from hashlib import sha256
from html import escape
from itertools import accumulate
from pathlib import Path
from urllib.parse import quote

from fitproof.report import outline
from fitproof.report.document import Card
from fitproof.report.html.blocks import Writer, card_of
from fitproof.report.html.markup import Markup, escaped, packed, prose, tag
from fitproof.results.findings import Finding
from fitproof.results.phrases import counted
from fitproof.results.result import Result

_ASSETS = Path(__file__).parents[1] / "assets"
_MOST_FINDINGS = 50
_OPEN_FINDINGS, _OPEN_IN_COMPACT = 5, 1
_OPEN_SENTENCES, _OPEN_LETTERS = 2, 330  # of a verdict: more sentences show only if they are short
_SHORT_HEADLINE = 100  # letters
_OTHERS = "Other findings"  # the worst stands with the verdict
_SIGNS = {  # paths on a 24 by 24 grid, so that tone does not rest on colour alone
    "good": "M6.5 12.5l3.8 3.8 7.2-8",
    "unsure": "M12 6.5v7M12 17.5v.01",
    "bad": "M8 8l8 8M16 8l-8 8",
    "neutral": "M12 11v6.5M12 6.8v.01",
}


def to_html(result: Result, *, compact: bool = False) -> str:
    """A `compact` page opens its first two main sections alone, and has no table of contents."""
    closing = outline.pruned(outline.closing(result))
    document = outline.pruned(outline.sections(result))
    cards = [b for section in document[:1] for b in section.blocks if isinstance(b, Card)]
    document[:1] = outline.pruned(document[:1], without=(Card,))
    minor = [s for s in document if not s.main] + [s for s in document if s.main][2:] + closing
    writer = Writer(minor if compact else [])
    ending = [Writer(writer.folded).section(section) for section in closing]
    findings = _findings(result, _OPEN_IN_COMPACT if compact else _OPEN_FINDINGS)
    bodies = [*findings, *map(writer.section, document), *ending]
    titles = [section.title for section in document + closing]
    if len(result.findings) > 1:
        titles.insert(0, _OTHERS)
    links = [tag("a", title, href=f"#s{number}") for number, title in enumerate(titles)]
    parts = [
        tag("section", body, id=f"s{number}", tabindex=-1) for number, body in enumerate(bodies)
    ]
    names = ["vega.js", "report.js", "charts.js"] if writer.has_charts else ["report.js"]
    scripts = list(map(_asset, names))
    allowed = " ".join(
        f"'sha256-{b64encode(sha256(s.encode()).digest()).decode()}'" for s in scripts
    )
    written = [tag("script", Markup(script)) for script in scripts]
    if compact and writer.has_charts:  # a notebook stores the runtime with every output
        written[0] = tag("script", _packed_runtime(), type="application/gzip", id="runtime")
    return _asset("report.html").format(
        allowed=allowed,
        layout="compact" if compact else "full",
        title=escaped(f"{result.verdict.headline} · fitproof {result.command}"),
        style=_asset("report.css"),
        command=escaped(result.command),
        subject=escaped(outline.subject(result)),
        contents="".join(links),
        context=_context(result),
        verdict=_verdict(result),
        cards=tag("div", *map(card_of, cards), class_="cards") if cards else "",
        sections="\n".join(parts),
        scripts="".join(written),
    )


def to_frame(result: Result) -> str:
    """The page inside a frame, out of reach of a notebook's styles. It sets its own height."""
    style = "width:100%;height:640px;border:0;border-radius:8px"
    page = escape(to_html(result, compact=True))
    return f'<iframe title="Report" style="{style}" srcdoc="{page}"></iframe>'


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


@cache
def _packed_runtime() -> str:
    return packed(_asset("vega.js").encode())


def _context(result: Result) -> str:
    """Links to related pages, and the goal."""
    links = [
        tag("a", title, href=quote(path), aria_current="page" if title == result.command else None)
        for title, path in result.about.get("links", {}).items()
    ]
    pages = tag("div", *links, class_="pages", role="navigation", aria_label="Related pages")
    goal = outline.goal(result)
    return (pages if links else "") + (tag("p", f"Goal: {goal}", class_="goal") if goal else "")


def _verdict(result: Result) -> Markup:
    verdict = result.verdict
    sentences = [prose("p", sentence) for sentence in verdict.sentences]
    size = "lengthy" if len(verdict.headline) > _SHORT_HEADLINE else None
    letters = accumulate(map(len, verdict.sentences))
    unfolded = max(_OPEN_SENTENCES, sum(so_far <= _OPEN_LETTERS for so_far in letters))
    if rest := sentences[unfolded:]:
        more = tag("summary", counted(len(rest), "more remark"))
        sentences[unfolded:] = [tag("details", more, *rest)]
    return tag(
        "div",
        _sign(verdict.tone),
        tag("div", prose("h1", verdict.headline, class_=size), *sentences),
        *map(_finding, outline.findings(result, 1)[0]),
        class_=f"verdict {verdict.tone}",
        id="verdict",
        tabindex=-1,
    )


def _sign(tone: str) -> Markup:
    path = tag("path", d=_SIGNS[tone])
    return tag("svg", path, viewBox="0 0 24 24", class_="sign", role="img", aria_label=tone)


def _findings(result: Result, unfolded: int) -> Iterator[Markup]:
    shown, rest = outline.findings(result, _MOST_FINDINGS)
    items = [_finding(finding) for finding in shown[1:]]
    if len(items) > unfolded + 1:
        summary = tag("summary", f"{len(result.findings) - 1 - unfolded:,} more findings")
        folded = tag("details", summary, *items[unfolded:], rest and tag("p", rest))
        items[unfolded:] = [folded]
    if items:
        yield Markup(tag("h2", _OTHERS) + tag("div", *items, class_="findings"))


def _finding(finding: Finding) -> Markup:
    advice = prose("p", f"{finding.advice} ", tag("small", finding.code), class_="advice")
    return tag(
        "article",
        tag("span", finding.severity, class_="badge"),
        tag("div", prose("p", finding.message), advice),
        class_=f"finding {outline.SEVERITY_TONES[finding.severity]}",
    )
