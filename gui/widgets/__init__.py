"""Reusable widgets. They may observe the controller, but trigger no action and open no dialog."""
