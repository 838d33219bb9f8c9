web: repocrew serve
