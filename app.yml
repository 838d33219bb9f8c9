# The GitHub App that `repocrew serve` offers to register.
name: repocrew
description: Runs the agents that a repository declares as Markdown files.
public: false

default_permissions:
  actions: read # the logs of failed workflow runs
  checks: write # one check run for each session, with the approval buttons
  contents: write # agent files and code; commits to agents' branches
  issues: write
  members: read # teams in `allowed_callers`
  merge_queues: read # to answer a merge queue that requires an agent's check
  metadata: read
  pull_requests: write
  statuses: read # the results of CI services other than GitHub Actions

default_events:
  - check_run
  - check_suite # "Re-run all checks"
  - issue_comment
  - issues
  - merge_group
  - pull_request
  - pull_request_review
  - pull_request_review_comment
  - push # to notice changes to schedules, and to an owner's shared agents
  - release
  - workflow_run
