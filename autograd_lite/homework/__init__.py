"""Backward passes done by hand: setting them, checking them, marking a class.

Checking one exercise, in reading order:

questions     what can be asked of a graph
answers       a number as a student types it
calculation   the forward and backward pass as it is worked on paper
ranges        the marking rule: the same pass on ranges of numbers
mistakes      the usual mistakes, each simulated in that pass
marking       the judgement: right, a mistake, or an earlier mistake carried on
checking      `check_answers` and its report

A class:

homework      `Homework`, and the folder that it saves
problem       each student's numbers
students      names, in tables and as file names
template      the picture, laid out once for the class
sheet         a student's page, with sheet.html, .css and .js
booklet       all the sheets as one PDF
columns       which column of a table holds what
submissions   the rows of CSV files
marks         a class's results
"""
