"""The Qt user interface. It displays what the engine computes, and does no statistics.

Each layer imports only those below it:

    application
    main_window, tab_registry, status_bar, autosave, preloader
    tabs        one package for each main tab
    controls    groups of controls that several tabs share
    views       widgets that subscribe to results and offer actions on them
    actions     opening, saving, exporting and copying
    dialogs
    widgets     reusable widgets, which trigger no action and open no dialog
    bindings
    controller
    workers, timers, theme, clipboard, paths, pdf_writer
"""
