"""The neural network and the logistic regression of SQL Server Analysis Services."""
