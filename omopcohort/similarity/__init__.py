"""Who else is like these few patients?"""
