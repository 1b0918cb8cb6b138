"""Synthetic exports in the formats of common instruments, each with the table expected from it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class InstrumentExport:
    """The text of an exported file, and the properties of the table that the reader should select."""

    text: str
    expected_column_names: list[str]
    """The names of the leading columns."""
    expected_row_count: int
    expected_table_count: int = 1
    required_columns: tuple[str, ...] = ()
    """The column names that are passed to the reader to select a table."""


def format_lines(template, line_count, start=1):
    """Return `line_count` lines formatted from `template`.

    The template's fields are `i`, a counter that begins at `start`; `a` and `b`, two readings that are linear in `i`;
    and `row`, the letter of plate row `i`.
    """
    return "".join(
        template.format(i=i, a=0.05 + 0.137 * i, b=20 + 1.25 * i, row=chr(64 + i % 27)) + "\n"
        for i in range(start, start + line_count)
    )


def make_well_row_template(separator, cell_template="{a:.3f}"):
    """Return the `format_lines` template of the 12 wells in one row of a 96-well plate."""
    return separator.join([cell_template] * 12)


def format_plate_header(separator):
    """Return the column numbers 1 to 12 of a 96-well plate."""
    return separator.join(map(str, range(1, 13)))


TAB = "\t"
PLATE_COLUMN_NAMES = ["Column 1", "1", "2"]
INSTRUMENT_EXPORTS = {
    "plate with a trailing wavelength column": InstrumentExport(
        "Software Version\t3.11\n\nPlate Number\tPlate 1\nDate\t03.11.2026\nTime\t10:12:01\n\nProcedure Details\n"
        "Plate Type\t96 WELL PLATE\nRead\tAbsorbance Endpoint\n\tWavelengths:  450\n\nResults\n"
        f"Actual Temperature:\t23.1\n\n\t{format_plate_header(TAB)}\n"
        + format_lines("{row}\t" + make_well_row_template(TAB) + "\t450", 8),
        PLATE_COLUMN_NAMES,
        8,
    ),
    "two plates with a corner marker": InstrumentExport(
        "Application: reader\nDevice: 200\n\n"
        + "".join(
            f"Label: {label}\nMode,,,Absorbance\nWavelength,,,{wavelength},nm\nNumber of Flashes,,,25\n\n"
            f",Temperature: 24.1 °C\n<>,{format_plate_header(',')}\n"
            + format_lines("{row}," + make_well_row_template(","), 8)
            + "\nEnd Time:,10:14:02\n\n"
            for label, wavelength in [("signal", 450), ("reference", 620)]
        ),
        ["<>", "1", "2"],
        8,
        2,
    ),
    "plate without row letters": InstrumentExport(
        "##BLOCKS= 1\nPlate:\tPlate1\t1.3\tPlateFormat\tEndpoint\tAbsorbance\tRaw\tFALSE\t1\t\t\t\t\t\t1\t450\t1\t12\n"
        f"\tTemperature(°C)\t{format_plate_header(TAB)}\t\t\n"
        + format_lines("\t24.5\t" + make_well_row_template(TAB) + "\t\t", 1)
        + format_lines("\t\t" + make_well_row_template(TAB) + "\t\t", 7, 2)
        + "\n~End\nOriginal Filename: run; Date Last Saved: 3/11/2026 10:00:00 AM\n",
        ["Temperature(°C)", "1", "2"],
        8,
    ),
    "text-only plate layout": InstrumentExport(
        f",{format_plate_header(',')}\n" + format_lines("{row}," + make_well_row_template(",", "S{i}"), 8),
        PLATE_COLUMN_NAMES,
        8,
    ),
    "plate with overflows and empty wells": InstrumentExport(
        f";{format_plate_header(';')}\nA;OVRFLW;OVRFLW;2,91;;;;;;;;;\n"
        + format_lines("{row};1,5;0,25;0,125;;;;;;;;;", 7, 2),
        PLATE_COLUMN_NAMES,
        8,
    ),
    "plate in long format": InstrumentExport(
        "User: USER,Path: C:\\Data,Test run no.: 12\nTest name: BCA,Date: 03/11/2026,Time: 10:00:00\n\nAbsorbance\n\n"
        "Well,Content,Standard Concentrations,Raw Data (562)\n"
        + format_lines("A{i:02},Standard S{i},{b},{a:.3f}", 6)
        + format_lines("B{i:02},Sample X{i},,{a:.3f}", 12),
        ["Well", "Content", "Standard Concentrations", "Raw Data (562)"],
        18,
    ),
    "qPCR sections": InstrumentExport(
        "* Block Type = 96-Well Block (0.2mL)\n* Chemistry = TAQMAN\n* Passive Reference = ROX\n\n"
        "[Sample Setup]\nWell\tSample Name\tTask\tQuantity\n"
        + format_lines('{i}\tstd{i}\tSTANDARD\t"1,000.000"', 12)
        + "\n[Amplification Data]\nWell\tCycle\tTarget Name\tRn\tDelta Rn\n"
        + format_lines("1\t{i}\tRNase P\t{a:.3f}\t{b}", 4000)
        + "\n[Results]\nWell\tSample Name\tTask\tCT\tQuantity\n"
        + format_lines("{i}\tstd{i}\tSTANDARD\t{b}\t{i}00", 10)
        + format_lines("{i}\tntc\tNTC\tUndetermined\t", 2, 11)
        + "\nAnalysis Type = Singleplex\nEndogenous Control = RNase P\n",
        ["Well", "Sample Name", "Task", "CT", "Quantity"],
        12,
        3,
        ("Quantity", "CT"),
    ),
    "qPCR with an empty first column": InstrumentExport(
        ",Well,Fluor,Content,Sample,Cq,Starting Quantity (SQ)\n"
        + format_lines(",A{i:02},SYBR,NTC,,NaN,NaN", 3)
        + format_lines(",B{i:02},SYBR,Std,,{b},{i}000", 9),
        ["Well", "Fluor", "Content"],
        12,
    ),
    "chromatograms with metadata headers": InstrumentExport(
        "[Header]\nApplication Name,Chrom\nVersion,5.97\nOutput Date,3/11/2026\n\n"
        "[Peak Table(Detector A)]\n# of Peaks,3\nPeak#,R.Time,Area,Height\n"
        + format_lines("{i},{a:.3f},{i}0412,{i}377", 3)
        + "".join(
            f"\n[Chromatogram(Ch{number})]\nInterval(msec),500\n# of Points,400\nStart Time(min),0.000\n"
            f"Intensity Units,mV\nWavelength(nm),{wavelength}\nR.Time (min),Intensity\n"
            + format_lines("{a:.5f},{i}", 400)
            for number, wavelength in [(1, 254), (2, 280)]
        ),
        ["R.Time (min)", "Intensity"],
        400,
        3,
    ),
    "one table per compound": InstrumentExport(
        "Quantify Compound Summary Report\n\nPrinted Tue Nov 03 10:00:00 2026\n\n"
        + "".join(
            f"Compound {number}:  {name}\n\n\t#\tName\tType\tStd. Conc\tRT\tArea\tFlags\n"
            + "1\t1\tblank\tBlank\t\t\t\t\n"
            + format_lines("{i}\t{i}\tcal{i}\tStandard\t{b}\t2.41\t{a:.3f}\tbb", 7, 2)
            + "\n"
            for number, name in enumerate(["caffeine", "theobromine", "paraxanthine", "theophylline"], 1)
        ),
        ["Column 1", "#", "Name"],
        8,
        4,
    ),
    "adjacent channel tables": InstrumentExport(
        "".join(f"Channel,{number}\nTime,Value\n" + format_lines("{i},{a:.3f}", 300) for number in (1, 2, 3)),
        ["Time", "Value"],
        300,
        3,
    ),
    "channel tables with different units": InstrumentExport(
        "".join(f"Time;Value\n[s];[{unit}]\n" + format_lines("{i};{a:.2f}", 20) + "\n" for unit in ("mV", "bar", "°C")),
        ["Time", "Value"],
        20,
        3,
    ),
    "titled blocks with a shared header": InstrumentExport(
        "Conc,Area\n" + "".join(f"{name}\n" + format_lines("{i},{b}", 5) for name in ("Lead", "Zinc")),
        ["Conc", "Area"],
        5,
        2,
    ),
    "padded blocks with key-value titles": InstrumentExport(
        "".join(
            f"Compound,{name},,\nName,Conc,Area,RT\n" + format_lines("S{i},{i},{b},2.4", 5) for name in ("Pb", "Zn")
        ),
        ["Name", "Conc"],
        5,
        2,
    ),
    "padded blocks with single-cell titles": InstrumentExport(
        "".join(f"{name},,\nName,Conc,Area\n" + format_lines("S{i},{i},{b}", 5) + ",,\n" for name in ("Pb", "Zn")),
        ["Name", "Conc"],
        5,
        2,
    ),
    "sections of one table": InstrumentExport(
        "Name,Conc,Abs\nStandards,,\n"
        + format_lines("Std{i},{i},{a:.3f}", 6)
        + "Checks,,\n"
        + format_lines("QC{i},{i},{b}", 3),
        ["Name", "Conc", "Abs"],
        11,
    ),
    "second header directly after the rows": InstrumentExport(
        "Time,mV\n" + format_lines("{i},{b}", 9) + "Time,bar\n" + format_lines("{i},{b}", 5), ["Time", "mV"], 9, 2
    ),
    "undetermined wells": InstrumentExport(
        "Well,Task,Cq\n"
        + format_lines("A{i},std,{b}", 6)
        + format_lines("B{i},ntc,Undetermined", 3)
        + format_lines("C{i},unk,{b}", 9),
        ["Well", "Task", "Cq"],
        18,
    ),
    "saturated wells": InstrumentExport(
        "Well,OD,Ref\n"
        + format_lines("A{i},{a:.2f},{b}", 6)
        + format_lines("B{i},Sat,Sat", 3)
        + format_lines("C{i},{a:.2f},{b}", 9),
        ["Well", "OD", "Ref"],
        15,
    ),
    "wavelengths as column names": InstrumentExport(
        "Operator,Ann\n\nWell,450,620\n" + format_lines("A{i},{a:.3f},{a:.2f}", 9), ["Well", "450", "620"], 9
    ),
    "potentiostat": InstrumentExport(
        "EXPLAIN\nTAG\tCV\nSCANRATE\tQUANT\t1.0E+002\tScan Rate (mV/s)\nCYCLES\tIQUANT\t2\tCycles (#)\n"
        + "".join(
            f"CURVE{number}\tTABLE\n\tPt\tT\tVf\tIm\tOver\n\t#\ts\tV vs. Ref.\tA\tbits\n"
            + format_lines("\t{i}\t{b}\t{a:.5E}\t{a:.5E}\t...........", 30)
            for number in (1, 2)
        ),
        ["Pt", "T", "Vf", "Im"],
        30,
        2,
    ),
    "kinetic read followed by results": InstrumentExport(
        "Read\tKinetic\n\n600\n\nTime\tT° 600\tA1\tA2\n"
        + format_lines("0:{i:02}:00\t30.0\t{a:.3f}\t{a:.3f}", 20)
        + f"\nResults\n\t{format_plate_header(TAB)}\n"
        + format_lines(
            "{row}\t" + make_well_row_template(TAB) + "\tMax V\n\t" + make_well_row_template(TAB) + "\tR-Squared", 2
        ),
        ["Time", "T° 600", "A1"],
        20,
        2,
    ),
    "paginated table": InstrumentExport(
        "".join(
            f"Assay report\nPage {number} of 3\nConc\tArea\n" + format_lines("{i}\t{b}", 10) + "\n"
            for number in (1, 2, 3)
        ),
        ["Conc", "Area"],
        30,
    ),
    "logger with four header lines": InstrumentExport(
        '"TOA5","Field","CR1000","1234","Std.32","CPU:a.CR1","5678","Hourly"\n'
        '"TIMESTAMP","RECORD","AirT_Avg","RH"\n"TS","RN","Deg C","%"\n"","","Avg","Smp"\n'
        + format_lines('"2026-11-03 {i:02}:00:00",{i},{a:.2f},{b}', 20),
        ["TIMESTAMP", "RECORD", "AirT_Avg", "RH"],
        20,
    ),
    "logger with interleaved events": InstrumentExport(
        "Date,Time,Temp,RH\n"
        + format_lines("2026-11-03,10:{i:02},{a:.2f},{b}", 10)
        + "Door opened\nBattery:,87\n\n"
        + format_lines("2026-11-03,11:{i:02},{a:.2f},{b}", 10),
        ["Date", "Time", "Temp", "RH"],
        20,
    ),
    "acquisition with two metadata headers": InstrumentExport(
        "Measurement\t\nWriter_Version\t2\nSeparator\tTab\nDate\t2026/11/03\n***End_of_Header***\t\n\t\n"
        "Channels\t2\t\t\nSamples\t30\t30\t\nDate\t2026/11/03\t2026/11/03\t\nX0\t0.0E+0\t0.0E+0\t\n"
        "Delta_X\t0.001\t0.001\t\n***End_of_Header***\t\t\t\nX_Value\tVoltage\tCurrent\tComment\n"
        + format_lines("{a:.3f}\t{b}\t{a:.4f}", 30),
        ["X_Value", "Voltage", "Current", "Comment"],
        30,
    ),
    "spectra side by side": InstrumentExport(
        "dye,,blank,,\nWavelength (nm),Abs,Wavelength (nm),Abs,\n"
        + format_lines("{b},{a:.4f},{b},{a:.5f},", 40)
        + "\ndye,\nCollection Time: 03/11/2026 10:00:00\nScan Rate (nm/min)  600.000\nData Interval (nm)  1.000\n",
        ["Wavelength (nm)", "Abs", "Wavelength (nm) blank", "Abs blank"],
        40,
    ),
    "spectrum between metadata blocks": InstrumentExport(
        "TITLE\tdye\nXUNITS\tNANOMETERS\nFIRSTX\t800\nLASTX\t200\nNPOINTS\t40\nXYDATA\n"
        + format_lines("{b}\t{a:.4f}", 40)
        + "\n##### Extended Information\n[Comments]\nSample name\tdye\nBand width\t2.0 nm\nAccumulations\t3\n",
        ["Column 1", "Column 2"],
        40,
    ),
    "spectrum after a marker": InstrumentExport(
        "Data from dye.txt Node\n\nIntegration Time (sec): 1.0E-1\nNumber of Pixels in Spectrum: 40\n"
        ">>>>>Begin Spectral Data<<<<<\n" + format_lines("{b}\t{a:.2f}", 40) + ">>>>>End Spectral Data<<<<<\n",
        ["Column 1", "Column 2"],
        40,
    ),
    "numbered replicates with a shared name": InstrumentExport(
        "Conc,OD,,\n,1,2,3\n" + format_lines("{i},{a:.3f},{a:.3f},{a:.3f}", 6), ["Conc", "1", "2", "3"], 6
    ),
    "samples after an empty line": InstrumentExport(
        "Name,Conc,Abs\n" + format_lines("Std{i},{i},{a:.3f}", 6) + "\nSamples\n" + format_lines("U{i},,{a:.3f}", 9),
        ["Name", "Conc", "Abs"],
        15,
    ),
    "fit statistics after the standards": InstrumentExport(
        "Name,Conc,Abs\n" + format_lines("Std{i},{i},{a:.3f}", 6) + "\nSlope,0.137,\nIntercept,0.05,\nR2,0.999,\n",
        ["Name", "Conc", "Abs"],
        6,
    ),
    "numeric column name after a plate": InstrumentExport(
        f"Results\n\t{format_plate_header(TAB)}\n"
        + format_lines("{row}\t" + make_well_row_template(TAB), 8)
        + "\nWell ID\tName\tWell\tConc\t450\tMean\n"
        + format_lines("STD{i}\t\t{row}1\t{b}\t{a:.3f}\t{a:.3f}\n\t\t{row}2\t{b}\t{a:.3f}\t", 8),
        ["Well ID", "Name", "Well", "Conc", "450"],
        16,
        2,
        ("Conc", "Mean"),
    ),
    "additional header lines after the units": InstrumentExport(
        "No.\tAmount\tArea\n\tmg/L\tmAU*min\n\tUV\tUV\n\tLead\tLead\n" + format_lines("{i}\t{b}\t{a:.3f}", 6),
        ["No.", "Amount", "Area"],
        6,
    ),
    "spectra with timestamped titles": InstrumentExport(
        "".join(
            f"Dye {number}\n2026-11-03 10:0{number}\nnm\tAbs\n" + format_lines("{b}\t{a:.3f}", 30) + "\n"
            for number in (1, 2, 3)
        ),
        ["nm", "Abs"],
        30,
        3,
    ),
    "remark before each observation": InstrumentExport(
        "Obs,Photo,Ci\n" + format_lines("Lamp set to level {row}\n{i},{a:.2f},{b}", 12), ["Obs", "Photo", "Ci"], 12
    ),
    "notes in trailing columns": InstrumentExport(
        "Conc,Abs\n1,0.11,,Slope,0.1\n2,0.2,,Intercept,0.01\n" + format_lines("{i},{a:.2f}", 5, 3), ["Conc", "Abs"], 7
    ),
    "aligned report whose units start with #": InstrumentExport(
        "Signal 1: UV\n\nPeak RetTime Type   Area    Height\n  #   [min]       [mAU*s]   [mAU]\n----|-----\n"
        + format_lines("{i:4} {b:7.3f} BB  {a:8.4f} {b:8.3f}", 7),
        ["Peak", "RetTime", "Type", "Area", "Height"],
        7,
    ),
    "parameter table that spans more lines than the data": InstrumentExport(
        "Parameter   Estimate   Error\n\nB0   0.26   0.23\nB1   1.01   0.04\n"
        + "\n" * 20
        + "R-Squared   0.99\n\nData:   y   x\n"
        + format_lines("  {b}   {i}", 9),
        ["y", "x"],
        9,
        2,
    ),
}
