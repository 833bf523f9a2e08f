"""XML as Analysis Services' designer writes it, for invented projects."""

from xml.sax.saxutils import escape, quoteattr

NAMESPACES = (
    'xmlns="http://schemas.microsoft.com/analysisservices/2003/engine" '
    'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
    'xmlns:ddl100_100="http://schemas.microsoft.com/analysisservices/2008/engine/100/100"'
)


def tags(**values):
    return "".join(f"<{k}>{escape(str(v))}</{k}>" for k, v in values.items() if v is not None)


def bound(tag, binding, **more):
    table, column = binding.split(".")
    source = f'<Source xsi:type="ColumnBinding">{tags(TableID=table, ColumnID=column)}</Source>'
    return f"<{tag}>{tags(**more)}{source}</{tag}>"


def scalar(id, type, content, *bindings, name=None, extra="", nulls=None, **more):
    keys = "".join(bound("KeyColumn", each, NullProcessing=nulls) for each in bindings)
    about = tags(ID=id, Name=name or id, IsKey="true" if content == "Key" else None)
    return (
        f'<Column xsi:type="ScalarMiningStructureColumn">{about}'
        f"{tags(Type=type, Content=content, **more)}<KeyColumns>{keys}</KeyColumns>{extra}</Column>"
    )


def nested(id, foreign_keys, *columns):
    keys = "".join(bound("ForeignKeyColumn", each) for each in foreign_keys)
    return (
        f'<Column xsi:type="TableMiningStructureColumn">{tags(ID=id, Name=id)}'
        f"<ForeignKeyColumns>{keys}</ForeignKeyColumns><Columns>{''.join(columns)}</Columns></Column>"
    )


def flags(*words):
    return f"<ModelingFlags>{''.join(tags(ModelingFlag=w) for w in words)}</ModelingFlags>"


def use(source, usage=None, *columns, name=None, extra="", filter=None):
    about = tags(ID=source, Name=name or source, SourceColumnID=source, Usage=usage, Filter=filter)
    return f"<Column>{about}{extra}<Columns>{''.join(columns)}</Columns></Column>"


def model(name, algorithm, *columns, filter=None, **parameters):
    given = "".join(
        f"<AlgorithmParameter>{tags(Name=k, Value=v)}</AlgorithmParameter>"
        for k, v in parameters.items()
    )
    condition = f"<ddl100_100:Filter>{escape(filter)}</ddl100_100:Filter>" if filter else ""
    return (
        f"<MiningModel>{tags(ID=f'{name} id', Name=name, Algorithm=algorithm)}"
        f"<AlgorithmParameters>{given}</AlgorithmParameters>"
        f"<Columns>{''.join(columns)}</Columns>{condition}</MiningModel>"
    )


def structure(name, columns, models=(), source=None, **holdout):
    limits = "".join(f"<ddl100_100:{k}>{v}</ddl100_100:{k}>" for k, v in holdout.items())
    return (
        f"<MiningStructure {NAMESPACES}>{tags(ID=f'{name} id', Name=name)}"
        f"<Source>{tags(**source or {'DataSourceViewID': 'Farm'})}</Source>"
        f"<Columns>{''.join(columns)}</Columns>"
        f"<MiningModels>{''.join(models)}</MiningModels>{limits}</MiningStructure>"
    )


def element(id, *within, **properties):
    """A view's column or, with columns within it, its table."""
    about = "".join(f" msprop:{k}={quoteattr(v)}" for k, v in properties.items())
    columns = "".join(c if c.startswith("<") else element(c) for c in within)
    body = f"<xs:complexType><xs:sequence>{columns}</xs:sequence></xs:complexType>" * bool(within)
    return f"<xs:element name={quoteattr(id)}{about}>{body}</xs:element>"


def foreign_key(child, parent):
    """One that the database declares."""

    def fields(binding):
        table, column = binding.split(".")
        return f'<xs:selector xpath=".//{table}"/><xs:field xpath="{column}"/>'

    return (
        f'<xs:unique name="{parent}">{fields(parent)}</xs:unique>'
        f'<xs:keyref name="{child}" refer="{parent}">{fields(child)}</xs:keyref>'
    )


def relationship(child, parent):
    """One that is drawn in the designer."""
    ends = {"child": child.split("."), "parent": parent.split(".")}
    about = " ".join(f'msdata:{k}="{t}" msdata:{k}key="{c}"' for k, (t, c) in ends.items())
    return f"<msdata:Relationship {about}/>"


def view(*tables, id="Farm", keys="", relationships=""):
    return (
        f"<DataSourceView {NAMESPACES}>{tags(ID=id, Name=id, DataSourceID='Farm DB')}<Schema>"
        '<xs:schema xmlns="" xmlns:xs="http://www.w3.org/2001/XMLSchema" '
        'xmlns:msdata="urn:schemas-microsoft-com:xml-msdata" '
        'xmlns:msprop="urn:schemas-microsoft-com:xml-msprop"><xs:element name="Set">'
        f"<xs:complexType><xs:choice>{''.join(tables)}</xs:choice></xs:complexType>{keys}"
        f"</xs:element><xs:annotation><xs:appinfo>{relationships}</xs:appinfo></xs:annotation>"
        "</xs:schema></Schema></DataSourceView>"
    )


def database(structures, views):
    source = tags(ID="Farm DB", ConnectionString="Data Source=barn;Password=hunter2")
    return (
        f"<Database {NAMESPACES}>{tags(ID='Db')}<MiningStructures>{structures}</MiningStructures>"
        f"<DataSources><DataSource>{source}</DataSource></DataSources>"
        f"<DataSourceViews>{views}</DataSourceViews></Database>"
    )


def statement(verb, definition, **parent):
    return (
        f"<{verb} {NAMESPACES}><ParentObject>{tags(DatabaseID='Db', **parent)}</ParentObject>"
        f"<ObjectDefinition>{definition}</ObjectDefinition></{verb}>"
    )


def dwproj(structures, views):
    def items(paths):
        return "".join(f"<ProjectItem>{tags(FullPath=path)}</ProjectItem>" for path in paths)

    return (
        f"<Project><DataSourceViews>{items(views)}</DataSourceViews>"
        f"<MiningModels>{items(structures)}</MiningModels></Project>"
    )
