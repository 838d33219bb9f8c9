"""`repocrew doctor --live`: tests what repocrew assumes about GitHub, in a scratch repository."""
