"""Backward passes done by hand: setting them, checking them, marking a class.

Checking one exercise, in reading order:

questions   what can be asked of a graph
typed       a number as a student types it
working     the pass as it is worked on paper, to be run again
rounding    what rounding each step can do to an answer
slips       the usual mistakes, planted in the `anatomy` of a network
exercise    the judgement: right, a slip, or an earlier slip carried on
answers     `check_answers` and its report

A class:

homework    `Homework`, which joins the rest
draws       each student's numbers
students    names, in tables and as file names
stencil     the picture, laid out once for the class
sheet       a student's page, with sheet.html, .css and .js; `practice` adds the marking
booklet     all the sheets as one PDF
tables      CSV files, whose `columns` are found by name
marks       a class's results
"""
