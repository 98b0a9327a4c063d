"""The plots behind every `.plot()`. HoloViews is imported only when one is drawn."""
