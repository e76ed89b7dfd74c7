from _fastgcn_launcher import launch

launch()
