"""HTTP: the webhook, the API, the dashboard and the App's registration."""
