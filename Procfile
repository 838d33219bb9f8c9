web: env PYTHONPATH=src python -m repocrew serve
