"""Finds the dead relative links of a manual, anchors included."""

import re


def prose(page):
    """The page without its fenced code, in which # starts a comment."""
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ +(.*\S)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", text) if not re.match(r"\w+:", link)]


def dead_links(folder):
    """Starts from the README and docs, and follows the links to other pages."""
    folder = folder.resolve()
    pages = [folder / "README.md", *sorted(folder.glob("docs/*.md"))]
    dead = []
    for page in pages:  # The list grows.
        for link in links(page):
            name, _, anchor = link.partition("#")
            target = (page.parent / name).resolve() if name else page
            found = target.is_relative_to(folder) and target.exists()
            if found and target.suffix == ".md":
                found = not anchor or anchor in anchors(target)
                if target not in pages:
                    pages.append(target)
            if not found:
                dead.append(f"{page.relative_to(folder)}: {link}")
    return dead
