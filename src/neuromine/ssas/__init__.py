"""SQL Server Analysis Services' mining: its language, its content and its projects."""
