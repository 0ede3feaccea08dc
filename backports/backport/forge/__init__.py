"""GitHub, GitLab and Gitea or Forgejo behind one protocol. Values go in and out; nothing here knows about fixes."""
