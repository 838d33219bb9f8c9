"""Collects GitHub's REST operations, and the routes outside `/api/v3`."""

from repocrew.simulator.routes import (
    accounts,
    actions,
    apps,
    browser,
    checks,
    comments,
    commits,
    contents,
    controls,
    git_data,
    graph,
    issues,
    pulls,
    repositories,
    review_comments,
    reviews,
    rulesets,
    search,
    statuses,
    transport,
)

REST = [
    *accounts.route,
    *actions.route,
    *apps.route,
    *checks.route,
    *comments.route,
    *commits.route,
    *contents.route,
    *git_data.route,
    *issues.route,
    *pulls.route,
    *repositories.route,
    *review_comments.route,
    *reviews.route,
    *rulesets.route,
    *search.route,
    *statuses.route,
]
WEB = [*actions.pages, *browser.pages, *controls.pages, *graph.pages, *transport.pages]
