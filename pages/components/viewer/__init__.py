"""The image viewer: panes that zoom, window, measure and draw in the browser."""
